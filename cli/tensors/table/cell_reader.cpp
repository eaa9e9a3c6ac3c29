#include "cli/tensors/table/cell_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/number_text.hpp"

namespace ingot::cli {
namespace {

std::string_view mark_name(char mark) { return mark == '.' ? "point" : "comma"; }

bool has(std::string_view text, char letter) { return text.find(letter) != std::string_view::npos; }

bool is_number_only_with(char mark, std::string_view text) {
  return (has(text, '.') || has(text, ',')) && read_numeral(text, mark) &&
         !read_numeral(text, other_mark(mark));
}

/// A float is rounded from float64, as one in an .npz file is. False if the value does not survive.
bool store_real(double value, Tensor& tensor, int64_t position) {
  tensor.set_real(position, value);
  const double stored = tensor.real_at(position);
  if (std::isnan(value)) return std::isnan(stored);
  return is_narrow(tensor.dtype()) ? stored == value : std::isfinite(stored) == std::isfinite(value);
}

/// pandas writes 3.0 for 3, once a column has had a gap.
bool store_integer(const Numeral& numeral, Tensor& tensor, int64_t position) {
  constexpr double first_inexact = 0x1p53;
  const bool is_uint64 = tensor.dtype() == DType::uint64;
  std::optional<int64_t> value = is_uint64 ? std::optional<int64_t>(number_in<uint64_t>(numeral.plain))
                                           : number_in<int64_t>(numeral.plain);
  if (!value && std::abs(numeral.value) < first_inexact && std::trunc(numeral.value) == numeral.value) {
    value = static_cast<int64_t>(numeral.value);
  }
  if (!value || (is_uint64 && numeral.value < 0)) return false;
  tensor.set_integer(position, *value);
  return tensor.integer_at(position) == *value;
}

}  // namespace

std::string_view CellReader::text_at(Place place) const {
  return trimmed(table_.cell(place.row, place.column));
}

std::optional<CellReader::Place> CellReader::find_cell(const auto& predicate) const {
  for (size_t row = 0; row < table_.row_count(); ++row) {
    for (const size_t column : numeric_) {
      if (predicate(text_at({row, column}))) return Place{row, column};
    }
  }
  return std::nullopt;
}

CellReader::CellReader(const Table& table, std::vector<size_t> numeric, std::optional<char> decimal_mark)
    : table_(table), numeric_(std::move(numeric)) {
  if (decimal_mark) {
    mark_ = *decimal_mark;
    groups_thousands_ = knows_mark_ = true;
    return;
  }
  witness_ = find_cell(
      [](std::string_view text) { return is_number_only_with('.', text) || is_number_only_with(',', text); });
  if (witness_ && is_number_only_with(',', text_at(*witness_))) mark_ = ',';
  // Those who write decimal commas mostly separate by something else.
  knows_mark_ = witness_ || table.separator == ',' || table.separator == Table::no_separator;
}

bool CellReader::groups_thousands() {
  const auto shows_it = [&](std::string_view text) {
    return has(text, other_mark(mark_)) && is_number_only_with(mark_, text);
  };
  if (!groups_thousands_) groups_thousands_ = find_cell(shows_it).has_value();
  return *groups_thousands_;
}

bool CellReader::holds_only_words(size_t row) const {
  return numeric_.size() > 1 && std::ranges::all_of(numeric_, [&](size_t column) {
           const std::string_view text = text_at({row, column});
           return !is_missing(text) && text.find_first_of("0123456789") != 0 && !read_numeral(text, mark_);
         });
}

Numeral CellReader::numeral_in(std::string_view text) {
  const char other = other_mark(mark_);
  std::optional<Numeral> numeral = read_numeral(text, mark_);
  const bool is_in_doubt = has(text, other) ? !groups_thousands() : !knows_mark_ && has(text, mark_);
  if (numeral && !is_in_doubt) return std::move(*numeral);

  const std::optional<Numeral> rival = read_numeral(text, other);
  if (!rival) refuse("{} is not a number", excerpt(text));
  if (numeral) {
    throw Error(fmt::format("{} could be {} or {}", excerpt(text), numeral->plain, rival->plain),
                "name the table's decimal mark, with --decimal point or --decimal comma");
  }
  if (!witness_) refuse("{} is not a number with a decimal {}", excerpt(text), mark_name(mark_));
  refuse("{} is not a number with a decimal {}, like {} on {}", excerpt(text), mark_name(mark_),
         excerpt(text_at(*witness_)), table_.place(witness_->row, witness_->column));
}

void CellReader::store(std::string_view text, Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) {
    if (table_.is_garbled(text)) throw Error(excerpt(text) + " is not UTF-8", encoding_hint);
    tensor.elements<std::string>()[position] = text;
    return;
  }
  text = trimmed(text);
  if (is_missing(text)) {
    if (is_real(dtype) && store_real(std::numeric_limits<double>::quiet_NaN(), tensor, position)) return;
    refuse("the value is missing, and {} has no NaN to stand for it", name_of(dtype));
  }
  const Numeral numeral = numeral_in(text);
  if (is_real(dtype) ? store_real(numeral.value, tensor, position) : store_integer(numeral, tensor, position))
    return;
  refuse("{} does not fit {}", excerpt(text), name_of(dtype));
}

Tensor CellReader::read(std::span<const size_t> columns, DType dtype) {
  Tensor tensor(dtype, {static_cast<int64_t>(table_.row_count()), std::ssize(columns)});
  int64_t position = 0;
  for (size_t row = 0; row < table_.row_count(); ++row) {
    for (const size_t column : columns) {
      try {
        store(table_.cell(row, column), tensor, position++);
      } catch (const Error& error) {
        const std::string place = table_.place(row, column);
        if (!holds_only_words(row)) throw error.within(place);
        throw Error(error.within(place).what(),
                    "the header must be a single line, with no title above it and no units below");
      }
    }
  }
  return tensor;
}

}  // namespace ingot::cli
