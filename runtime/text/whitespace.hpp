#pragma once

#include <algorithm>
#include <string_view>

namespace ingot::text {

inline constexpr std::string_view whitespace = " \t\n\v\f\r";

inline std::string_view trimmed(std::string_view string) {
  string.remove_prefix(std::min(string.find_first_not_of(whitespace), string.size()));
  return string.substr(0, string.find_last_not_of(whitespace) + 1);
}

}  // namespace ingot::text
