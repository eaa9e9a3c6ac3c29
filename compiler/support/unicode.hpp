// Unicode text: the UTF-8 of models, the UTF-32 of NumPy, and the encodings of files that people edit.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Refuses a number that is no code point.
std::string to_utf8(std::u32string_view text);

/// Refuses malformed text.
std::u32string to_utf32(std::string_view text);

bool is_utf8(std::string_view bytes);

size_t character_count(std::string_view text);

/// Writes as `\xNN` the bytes that are malformed, control a terminal, or break or reorder lines. So a name in
/// a model cannot drive the terminal, or pass for a line of Ingot's.
std::string printable(std::string_view text);

/// A file's bytes as UTF-8. A byte order mark stays, and U+FFFD replaces what is malformed.
std::string decode_text(std::string_view bytes);

/// `text` in the encoding of a file that begins with `head`.
std::string encode_text(std::string_view text, std::string_view head);

}  // namespace ingot
