#include "cli/tensors/table/numerals.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "compiler/support/number_text.hpp"

namespace ingot::cli {
namespace {

bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, [](unsigned char letter) { return std::tolower(letter); });
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(),
                                std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }));
  text.remove_prefix(digits.size());
  return digits;
}

/// Appends the digits of the thousands that follow the first, such as ",234,567". False if one is not three.
bool take_groups(std::string_view& text, char decimal_mark, std::string& digits) {
  const std::array<std::string_view, 7> marks{
      decimal_mark == '.' ? "," : ".", " ", "\u00A0", "\u2009", "\u202F", "'", "\u2019"};
  const auto mark = std::ranges::find_if(marks, [&](std::string_view one) { return text.starts_with(one); });
  while (mark != marks.end() && take(text, *mark)) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return false;
    digits += group;
  }
  return true;
}

}  // namespace

std::optional<Numeral> read_numeral(std::string_view text, char decimal_mark) {
  if (is_word(text, "true")) return Numeral{"1", 1};
  if (is_word(text, "false")) return Numeral{"0", 0};

  std::string plain;
  if (take(text, "-") || take(text, "\u2212")) {
    plain = "-";
  } else if (take(text, "+") && text.starts_with('-')) {
    return std::nullopt;
  }
  const std::string_view first = take_digits(text);
  plain += first;
  const bool may_be_grouped = !first.empty() && first.size() <= 3 && first[0] != '0';
  if (may_be_grouped && !text.starts_with(decimal_mark) && !take_groups(text, decimal_mark, plain)) {
    return std::nullopt;
  }
  if (take(text, {&decimal_mark, 1})) plain += '.';
  if (text.find('.') != std::string_view::npos) return std::nullopt;
  plain += text;

  const std::optional<double> value = number_in<double>(plain);
  if (!value) return std::nullopt;
  return Numeral{std::move(plain), *value};
}

bool is_missing(std::string_view text) {
  // Those of pandas, R, spreadsheets, SQL dumps and the UCI repository.
  constexpr std::array<std::string_view, 11> words{"",    "na",   "n/a",  "#n/a", "#na", "<na>",
                                                   "nan", "null", "none", "\\n",  "?"};
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(text, word); });
}

}  // namespace ingot::cli
