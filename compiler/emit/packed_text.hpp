// Bytes inside a text file: a Zstandard frame, in base64.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

std::string packed_text(std::span<const std::byte> bytes);

/// Refuses a text that does not fill `bytes` exactly.
void unpack_text(std::string_view text, std::span<std::byte> bytes);

}  // namespace ingot
