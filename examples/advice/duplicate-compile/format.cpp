#include <sstream>
#include <string>

std::string format(int value) {
    std::ostringstream stream;
    stream << value;
    return stream.str();
}
