// Upper and lower case, one character for one, as the C library's towupper and towlower give them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "compiler/ops/core/strings.hpp"

namespace ingot {

enum class LetterCase : uint8_t { lower, upper };

/// `locale` is a name such as "en_US.UTF-8". It need not be installed: the map comes from Unicode's tables.
CharacterMap case_map(LetterCase wanted, std::string_view locale);

/// What `map_characters` would make of `string`. Refuses one that is not UTF-8.
std::string mapped(std::string_view string, const CharacterMap& map);

}  // namespace ingot
