// Between UTF-8, which models use, and the UTF-32 of NumPy's Unicode arrays.
#pragma once

#include <string>
#include <string_view>

namespace ingot::cli {

/// Refuses a number that is no code point.
std::string to_utf8(std::u32string_view text);

/// Refuses malformed text.
std::u32string to_utf32(std::string_view text);

}  // namespace ingot::cli
