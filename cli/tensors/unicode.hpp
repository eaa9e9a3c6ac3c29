// Between UTF-8, which models use, and the UTF-32 of NumPy's Unicode arrays.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::cli {

struct Letter {
  char32_t code = 0;
  size_t bytes = 0;
};

/// Of a text that is not empty. Gives nothing if it is malformed there.
std::optional<Letter> first_letter(std::string_view text);

/// Refuses a number that is no code point.
std::string to_utf8(std::u32string_view text);

/// Refuses malformed text.
std::u32string to_utf32(std::string_view text);

}  // namespace ingot::cli
