#pragma once

#include <string_view>

namespace ingot::text {

/// One of " \t\n\v\f\r".
constexpr bool is_whitespace(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

constexpr std::string_view trimmed(std::string_view string) {
  while (!string.empty() && is_whitespace(string.front())) string.remove_prefix(1);
  while (!string.empty() && is_whitespace(string.back())) string.remove_suffix(1);
  return string;
}

}  // namespace ingot::text
