// An ordinary translation unit that uses the standard library.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <unordered_map>
#include <variant>
#include <vector>

namespace lib_00000 {

template <int Kind> struct Record {
    std::string name;
    std::variant<int, double, std::vector<std::string>> value;
    bool operator<(const Record& other) const { return name < other.name; }
};

template <int Kind> std::string index(std::vector<Record<Kind>> records) {
    std::stable_sort(records.begin(), records.end());
    std::unordered_map<std::string, std::shared_ptr<Record<Kind>>> by_name;
    std::map<Record<Kind>, std::function<void(std::ostream&)>> printers;
    for (auto& record : records) {
        by_name[record.name] = std::make_shared<Record<Kind>>(record);
        printers[record] = [record](std::ostream& out) { out << record.name << record.value.index(); };
    }
    std::ostringstream out;
    for (auto& [record, print] : printers) print(out);
    return out.str();
}

std::string describe(const std::string& name) {
    std::string text = index<0>({{name, 1}}) + index<1>({{name, 2.0}}) + index<2>({{name, 3}}) + index<3>({});
    return std::regex_replace(text, std::regex("[0-9]+"), "#") + index<4>({});
}

} // namespace lib_00000
