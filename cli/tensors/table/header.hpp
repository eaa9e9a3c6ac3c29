// What a table's header says: which column has a name, and which columns hold data.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/tensors/table/table.hpp"

namespace ingot::cli {

class Header {
 public:
  explicit Header(const Table& table);

  /// The column of just this name. Both functions refuse a name that two columns have.
  [[nodiscard]] std::optional<size_t> find(std::string_view name) const;
  /// The column whose name is this but for case, and for the changes that skl2onnx makes to name an input:
  /// "Area (m²)" is `area__m²_`, and "2nd" is `_2nd`.
  [[nodiscard]] std::optional<size_t> find_alike(std::string_view name) const;

  /// All but a data frame's index, and the empty columns with no name that a spreadsheet may leave.
  [[nodiscard]] std::vector<size_t> data_columns() const;
  /// Refuses a first line that looks like a row, which would be lost.
  void require_names(std::span<const size_t> columns) const;

  /// `3 columns on line 1: "a", "b", "c"`
  [[nodiscard]] std::string describe(std::span<const size_t> columns) const;

 private:
  using Index = std::multimap<std::string, size_t, std::less<>>;

  [[nodiscard]] std::optional<size_t> find_in(const Index& index, std::string_view key) const;

  const Table& table_;
  Index by_name_;
  Index by_likeness_;
};

}  // namespace ingot::cli
