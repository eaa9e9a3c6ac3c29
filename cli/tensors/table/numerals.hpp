// Numbers as people and spreadsheets spell them: 1234.5, "1,234.5", "1.234,5" or "1 234,5".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::cli {

struct Numeral {
  std::string plain;  ///< as std::from_chars takes it
  double value = 0;
};

/// The number that `text` spells if `decimal_mark` is '.' or ','. The other of the two may then group
/// thousands, and so may a space or an apostrophe. True is 1 and false is 0.
std::optional<Numeral> read_numeral(std::string_view text, char decimal_mark);

/// Whether it is empty, or a word for a missing value, such as NA.
bool is_missing(std::string_view text);

constexpr char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

}  // namespace ingot::cli
