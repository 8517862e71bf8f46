#include <sstream>
#include <string>

std::string pad(const std::string& text) {
    std::ostringstream stream;
    stream << ' ' << text << ' ';
    return stream.str();
}
