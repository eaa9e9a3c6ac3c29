#include "compiler/ops/core/letter_case.hpp"

#include <unicode/uchar.h>

#include <algorithm>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot {

CharacterMap case_map(LetterCase wanted, std::string_view locale) {
  const std::string_view language = locale.substr(0, locale.find_first_of("_-."));
  const bool keeps_dots = language == "tr" || language == "az";
  const auto changed = [&](UChar32 code) -> UChar32 {
    if (wanted == LetterCase::lower) return keeps_dots && code == U'I' ? U'ı' : u_tolower(code);
    return keeps_dots && code == U'i' ? U'İ' : u_toupper(code);
  };
  // Only the first two planes have letters with a case.
  const UChar32 end = locale == "C" || locale == "POSIX" ? 0x80 : 0x20000;
  CharacterMap map;
  for (UChar32 code = 0; code < end; ++code) {
    if (changed(code) == code) continue;
    map.from += static_cast<char32_t>(code);
    map.to += static_cast<char32_t>(changed(code));
  }
  return map;
}

std::string mapped(std::string_view string, const CharacterMap& map) try {
  std::u32string characters = to_utf32(string);
  for (char32_t& character : characters) {
    const auto found = std::ranges::lower_bound(map.from, character);
    if (found != map.from.end() && *found == character) character = map.to[found - map.from.begin()];
  }
  return to_utf8(characters);
} catch (const Error&) {
  refuse("{} is not UTF-8", in_quotes(string));
}

}  // namespace ingot
