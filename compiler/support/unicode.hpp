// UTF-8, which models use: to and from the UTF-32 of NumPy's Unicode arrays, and made safe to show.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Refuses a number that is no code point.
std::string to_utf8(std::u32string_view text);

/// Refuses malformed text.
std::u32string to_utf32(std::string_view text);

size_t character_count(std::string_view text);

/// Writes as `\xNN` the bytes that are malformed, control a terminal, or break or reorder lines. So a name in
/// a model cannot drive the terminal, or pass for a line of Ingot's.
std::string printable(std::string_view text);

}  // namespace ingot
