// Small pieces of messages and dumps.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

/// The texts that `to_text` gives for `items`, with `separator` between them.
template <class Items, class ToText>
std::string join(const Items& items, std::string_view separator, ToText to_text) {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text.append(gap).append(to_text(item));
    gap = separator;
  }
  return text;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return item; });
}

/// "[1, 3, 224, 224]"
std::string list_text(std::span<const int64_t> numbers);

/// `text` in double quotes, with quotes, backslashes and control characters escaped.
std::string in_quotes(std::string_view text);

/// "1 node", "3 nodes"
std::string counted(size_t count, std::string_view noun);

}  // namespace ingot
