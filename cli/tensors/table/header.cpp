#include "cli/tensors/table/header.hpp"

#include <unicode/uchar.h>

#include <algorithm>
#include <iterator>

#include "cli/tensors/table/numerals.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::cli {
namespace {

std::string likeness(std::string_view name) {
  if (!is_utf8(name)) return std::string(name);
  std::u32string letters = to_utf32(trimmed(name));
  for (char32_t& letter : letters) {
    const auto code = static_cast<UChar32>(letter);
    letter = u_isalnum(code) != 0 || letter == '+' ? u_foldCase(code, U_FOLD_CASE_DEFAULT) : '_';
  }
  if (!letters.empty() && letters[0] >= '0' && letters[0] <= '9') letters.insert(0, 1, '_');
  return to_utf8(letters);
}

bool is_empty(const Table& table, size_t column) {
  for (size_t row = 0; row < table.row_count(); ++row) {
    if (!trimmed(table.cell(row, column)).empty()) return false;
  }
  return true;
}

}  // namespace

Header::Header(const Table& table) : table_(table) {
  for (size_t column = 0; const std::string& name : table.header) {
    by_name_.emplace(name, column);
    by_likeness_.emplace(likeness(name), column++);
  }
}

std::optional<size_t> Header::find(std::string_view name) const { return find_in(by_name_, name); }

std::optional<size_t> Header::find_alike(std::string_view name) const {
  return find_in(by_likeness_, likeness(name));
}

std::optional<size_t> Header::find_in(const Index& index, std::string_view key) const {
  const auto [first, end] = index.equal_range(key);
  if (first == end) return std::nullopt;
  if (const auto second = std::next(first); second != end) {
    throw Error(fmt::format("line {}: columns {} ({}) and {} ({}) could both be meant", table_.header_line,
                            first->second + 1, excerpt(table_.header[first->second]), second->second + 1,
                            excerpt(table_.header[second->second])),
                "rename or remove one of them");
  }
  return first->second;
}

std::vector<size_t> Header::data_columns() const {
  std::vector<size_t> columns;
  for (size_t column = 0; column < table_.header.size(); ++column) {
    const std::string_view name = trimmed(table_.header[column]);
    // pandas gives an index this name when it reads one without being told.
    if (name.starts_with("Unnamed: 0")) continue;
    if (!name.empty() || (column != 0 && !is_empty(table_, column))) columns.push_back(column);
  }
  return columns;
}

void Header::require_names(std::span<const size_t> columns) const {
  bool has_number = false;
  // A data frame that was made of an array has the names 0, 1, 2... Two of them could well be data.
  bool counts_up = columns.size() > 2 || table_.header[0].empty();
  for (size_t position = 0; const size_t column : columns) {
    const std::string_view name = trimmed(table_.header[column]);
    const bool is_number = read_numeral(name, '.') || read_numeral(name, ',');
    if (!is_number && !is_missing(name)) return;
    has_number = has_number || is_number;
    counts_up = counts_up && name == std::to_string(position++);
  }
  if (!has_number || counts_up) return;
  throw Error(fmt::format("line {} holds numbers, where the header should be", table_.header_line),
              "begin the file with a line that names the columns, such as x1,x2,x3");
}

std::string Header::describe(std::span<const size_t> columns) const {
  constexpr size_t most_shown = 20;
  const auto name = [&](size_t column) { return excerpt(table_.header[column]); };
  return fmt::format("{} on line {}{}{}{}", counted(columns.size(), "column"), table_.header_line,
                     columns.empty() ? "" : ": ",
                     join(columns.first(std::min(columns.size(), most_shown)), ", ", name),
                     columns.size() > most_shown ? ", ..." : "");
}

}  // namespace ingot::cli
