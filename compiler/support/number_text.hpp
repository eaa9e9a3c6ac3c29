#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace ingot {

/// The number that all of `text` spells, if it fits.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace ingot
