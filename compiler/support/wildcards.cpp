#include "compiler/support/wildcards.hpp"

namespace ingot {

std::optional<std::vector<std::string_view>> match_wildcards(std::string_view pattern,
                                                             std::string_view name) {
  constexpr size_t none = std::string_view::npos;
  std::vector<std::string_view> texts;
  size_t star = pattern.find('*');
  if (star == none) return name == pattern ? std::optional(texts) : std::nullopt;
  if (!name.starts_with(pattern.substr(0, star))) return std::nullopt;
  name.remove_prefix(star);
  while (star != none) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string_view literal = pattern.substr(0, star);
    if (star == none && !name.ends_with(literal)) return std::nullopt;
    const size_t end = star == none ? name.size() - literal.size() : name.find(literal);
    if (end == none) return std::nullopt;
    texts.push_back(name.substr(0, end));
    name.remove_prefix(end + literal.size());
  }
  return texts;
}

std::string fill_wildcards(std::string_view pattern, std::span<const std::string_view> texts) {
  std::string name;
  for (size_t used = 0; const char letter : pattern) {
    if (letter == '*' && used < texts.size()) {
      name += texts[used++];
    } else {
      name += letter;
    }
  }
  return name;
}

}  // namespace ingot
