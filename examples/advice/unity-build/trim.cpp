#include <sstream>
#include <string>

std::string trim(const std::string& text) {
    std::ostringstream stream;
    stream << text.substr(0, text.find(' '));
    return stream.str();
}
