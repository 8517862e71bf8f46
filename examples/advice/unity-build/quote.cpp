#include <sstream>
#include <string>

std::string quote(const std::string& text) {
    std::ostringstream stream;
    stream << '"' << text << '"';
    return stream.str();
}
