// Operators that read or make strings. A tensor of strings holds their int64 numbers, so each of these is a
// call of the text library (runtime/text), which has the run's table of them.
#pragma once

#include <string>
#include <vector>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Integers and bools in full, and floats to 8 digits.
Value spell_numbers(Value x);
/// As float32, with six digits after the point.
Value spell_decimals(Value x);
/// In a type that casts to `dtype` as the number itself would. A string that is no number fails the run.
Value parse_numbers(Value strings, DType dtype);

/// The uint32 MurmurHash3 of each string's bytes.
Value hash_strings(Value strings, uint32_t seed);

/// Element by element, with broadcasting.
Value concat_strings(Value heads, Value tails);

/// What replaces each of some characters, which are listed in rising order.
struct CharacterMap {
  std::u32string from;
  std::u32string to;
};
Value map_characters(Value strings, const CharacterMap& map);

/// Whether each string matches from its start to its end. Patterns have RE2's syntax.
Value full_matches(Value strings, const std::string& pattern);

struct Pieces {
  Value strings;  ///< along a new last axis, which empty strings fill up to the largest count
  Value counts;   ///< int64
};
/// An empty delimiter stands for any run of whitespace, and a negative limit for none.
Pieces split_strings(Value strings, const std::string& delimiter, int64_t most_splits);
Pieces characters_of(Value strings);

struct Tokenization {
  std::vector<std::string> patterns;
  bool separates = false;        ///< whether they match what lies between the tokens; if not, there is one
  int64_t least_characters = 1;  ///< shorter tokens are dropped
};
Pieces tokens_of(Value strings, const Tokenization& how);

}  // namespace ingot
