#include "kernels/cuda/definitions.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

namespace astern::kernels::cuda {
namespace {

bool is_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

/// Collects the identifiers in `text`, except those in comments and those that follow a dot.
void collect_names(std::string_view text, std::unordered_set<std::string_view>& names) {
  for (size_t at = 0; at < text.size();) {
    size_t end = at;
    while (end < text.size() && is_in_name(text[end])) ++end;
    if (end > at && (at == 0 || text[at - 1] != '.')) names.insert(text.substr(at, end - at));
    at = text.substr(end).starts_with("//") ? text.find('\n', end) : end + 1;
  }
}

}  // namespace

std::string with_definitions(ArrayRef<Definition> definitions, std::string_view text) {
  std::unordered_set<std::string_view> names;
  collect_names(text, names);
  std::vector<std::string_view> parts{text};
  for (size_t i = definitions.size(); i-- > 0;) {
    if (!names.contains(definitions[i].name)) continue;
    collect_names(definitions[i].text, names);
    parts.push_back(definitions[i].text);
  }
  std::string result;
  for (size_t i = parts.size(); i-- > 0;) result += parts[i];
  return result;
}

std::string indented(std::string_view text) {
  std::string result;
  for (ptrdiff_t depth = 0; !text.empty();) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    if (!line.empty()) result.append(2 * (depth - (line[0] == '}' ? 1 : 0)), ' ');
    result.append(line).push_back('\n');
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
  }
  return result;
}

}  // namespace astern::kernels::cuda
