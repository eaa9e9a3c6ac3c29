#include "compiler/support/unicode.hpp"

#include <bit>
#include <optional>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr char32_t last_code_point = 0x10ffff;

/// How many bytes follow the first.
unsigned tail_length(char32_t letter) {
  if (letter < 0x800) return letter < 0x80 ? 0 : 1;
  return letter < 0x10000 ? 2 : 3;
}

struct Letter {
  char32_t code = 0;
  size_t bytes = 0;
};

/// Of a text that is not empty. Gives nothing if it is malformed there.
std::optional<Letter> first_letter(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const unsigned ones = std::countl_one(first);
  const unsigned tail = ones == 0 ? 0 : ones - 1;
  bool is_valid = ones != 1 && tail < text.size();
  char32_t code = first & (0x7fU >> ones);
  for (const unsigned char byte : text.substr(1, tail)) {
    is_valid = is_valid && std::countl_one(byte) == 1;
    code = (code << 6U) | (byte & 0x3fU);
  }
  if (!is_valid || code > last_code_point || tail_length(code) != tail) return std::nullopt;
  return Letter{code, 1 + tail};
}

/// XML allows neither surrogates nor the last two codes of the first plane.
bool is_printable(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool breaks_or_reorders_lines =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !breaks_or_reorders_lines && (code < 0xd800 || code > 0xdfff) && code != 0xfffe &&
         code != 0xffff;
}

}  // namespace

std::string to_utf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t letter : text) {
    if (letter > last_code_point) {
      refuse("a string holds {:#x}, which is no character", static_cast<uint32_t>(letter));
    }
    unsigned tail = tail_length(letter);
    const unsigned marker = tail == 0 ? 0 : 0xff80U >> tail;
    bytes += static_cast<char>(marker | (letter >> (6 * tail)));
    while (tail-- > 0) bytes += static_cast<char>(0x80U | ((letter >> (6 * tail)) & 0x3fU));
  }
  return bytes;
}

std::u32string to_utf32(std::string_view text) {
  std::u32string letters;
  while (!text.empty()) {
    const auto letter = first_letter(text);
    if (!letter) refuse("a string is not UTF-8, so a NumPy Unicode array cannot hold it");
    letters += letter->code;
    text.remove_prefix(letter->bytes);
  }
  return letters;
}

std::string with_unprintable_escaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto letter = first_letter(text);
    const std::string_view bytes = text.substr(0, letter ? letter->bytes : 1);
    if (letter && is_printable(letter->code)) {
      result += bytes;
    } else {
      for (const unsigned char byte : bytes) result += fmt::format("\\x{:02x}", byte);
    }
    text.remove_prefix(bytes.size());
  }
  return result;
}

}  // namespace ingot
