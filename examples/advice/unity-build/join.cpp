#include <sstream>
#include <string>

std::string join(const std::string& left, const std::string& right) {
    std::ostringstream stream;
    stream << left << ", " << right;
    return stream.str();
}
