// From the cells of a table to the elements of tensors.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "cli/tensors/table/numerals.hpp"
#include "cli/tensors/table/table.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot::cli {

/// All numbers of a table have one decimal mark. "1,234" is a fraction only if another cell shows that the
/// mark is a comma, as "2,5" does. It is a thousand only if another shows that commas group, as "1,234.5"
/// does. Otherwise it is refused.
class CellReader {
 public:
  /// `numeric` are all the columns that will be read as numbers. A `decimal_mark` settles every doubt.
  CellReader(const Table& table, std::vector<size_t> numeric, std::optional<char> decimal_mark);

  /// A matrix of these columns.
  Tensor read(std::span<const size_t> columns, DType dtype);

 private:
  struct Place {
    size_t row;
    size_t column;
  };

  [[nodiscard]] std::string_view text_at(Place place) const;
  [[nodiscard]] std::optional<Place> find_cell(const auto& predicate) const;
  [[nodiscard]] bool holds_only_words(size_t row) const;
  bool groups_thousands();
  Numeral numeral_in(std::string_view text);
  void store(std::string_view text, Tensor& tensor, int64_t position);

  const Table& table_;
  std::vector<size_t> numeric_;
  char mark_ = '.';
  bool knows_mark_ = false;
  std::optional<Place> witness_;  ///< the cell that showed the mark
  std::optional<bool> groups_thousands_;
};

}  // namespace ingot::cli
