#include "compiler/support/unicode.hpp"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Takes the first character off a text that is not empty. Malformed bytes give a negative number.
UChar32 take_character(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t length = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, length, text.size(), code);
  text.remove_prefix(length);
  return code;
}

/// XML does not allow the last two codes of the first plane.
bool is_printable(UChar32 code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_or_reorders_lines =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !breaks_or_reorders_lines && code != 0xfffe && code != 0xffff;
}

}  // namespace

std::string to_utf8(std::u32string_view text) {
  std::string bytes(U8_MAX_LENGTH * text.size(), '\0');
  size_t length = 0;
  for (const uint32_t code : text) {
    if (code > UCHAR_MAX_VALUE) refuse("a string holds {:#x}, which is no character", code);
    U8_APPEND_UNSAFE(bytes, length, code);
  }
  return bytes.substr(0, length);
}

std::u32string to_utf32(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const UChar32 code = take_character(text);
    if (code < 0) refuse("a string is not UTF-8, so a NumPy Unicode array cannot hold it");
    codes += static_cast<char32_t>(code);
  }
  return codes;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (take_character(bytes) < 0) return false;
  }
  return true;
}

size_t character_count(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !U8_IS_TRAIL(byte); });
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char* start = text.data();
    const bool is_safe = is_printable(take_character(text));
    const std::string_view bytes(start, text.data());
    if (is_safe) {
      result += bytes;
    } else {
      for (const unsigned char byte : bytes) result += fmt::format("\\x{:02x}", byte);
    }
  }
  return result;
}

}  // namespace ingot
