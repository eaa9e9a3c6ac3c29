#include "compiler/support/unicode.hpp"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utypes.h>

#include <array>

#include "compiler/support/error.hpp"

// Unicode's own encodings need no tables, so this takes the place of ICU's 30 MB of them.
extern "C" const std::array<uint64_t, 8> U_ICUDATA_ENTRY_POINT{};

namespace ingot {
namespace {

static_assert(U_CHARSET_IS_UTF8, "ICU must take UTF-8 for a text with no mark, whatever the locale");

int32_t length_of(std::string_view text) {
  if (text.size() > INT32_MAX / 4) refuse("a text file has {} bytes, which is too many", text.size());
  return static_cast<int32_t>(text.size());
}

const char* encoding_of(std::string_view head) {
  UErrorCode status = U_ZERO_ERROR;
  return ucnv_detectUnicodeSignature(head.data(), length_of(head), nullptr, &status);
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string text;
  return icu::UnicodeString(bytes.data(), length_of(bytes), encoding_of(bytes)).toUTF8String(text);
}

std::string encode_text(std::string_view text, std::string_view head) {
  const auto letters = icu::UnicodeString::fromUTF8({text.data(), length_of(text)});
  std::string bytes(4 * text.size(), '\0');
  bytes.resize(letters.extract(0, letters.length(), bytes.data(), bytes.size(), encoding_of(head)));
  return bytes;
}

}  // namespace ingot
