// Text files that people edit: in UTF-8, or in the encoding that their byte order mark names.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// A file's bytes as UTF-8. A byte order mark stays, and U+FFFD replaces what is malformed.
std::string decode_text(std::string_view bytes);

/// `text` in the encoding of a file that begins with `head`.
std::string encode_text(std::string_view text, std::string_view head);

}  // namespace ingot
