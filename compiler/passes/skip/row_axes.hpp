// Where the rows of a value lie in its shape. Exporters merge axes freely, as in [batch * heads, tokens, 64],
// so what numbers the rows is a factor of an axis rather than an axis.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/expr/shape.hpp"

namespace ingot {

/// The part `index / stride % extent` of the index along `axis`. With an extent of 1 it needs no axis.
struct RowAxis {
  static constexpr int64_t nowhere = -1;

  int64_t axis = nowhere;
  Expr stride = 1;
  Expr extent = 1;

  friend bool operator==(const RowAxis&, const RowAxis&) = default;
};
using RowAxes = std::vector<RowAxis>;

/// A shape, with its axes cut into factors such that each row axis is one.
class Factoring {
 public:
  /// Nothing if the row axes overlap, or do not divide their axes.
  static std::optional<Factoring> of(const Shape& shape, const RowAxes& rows);
  /// The one in which `indices` pick the row that `counters` number, and depend on those in no other way.
  static std::optional<Factoring> along(const Shape& shape, const Exprs& indices, const Exprs& counters);

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] RowAxis row_axis(size_t number) const;
  /// With other extents for the row axes. One that has no axis must keep its extent of 1.
  [[nodiscard]] Factoring resized(const Shape& extents) const;

  /// A position, as an index along each row axis and one along each other factor.
  struct Position {
    Exprs row;
    Exprs within;
  };
  [[nodiscard]] Position split(const Exprs& indices) const;
  [[nodiscard]] Exprs joined(const Position& position) const;
  /// Counters for the other factors.
  [[nodiscard]] Exprs counters_within() const;
  /// The indices of any element of `row`.
  [[nodiscard]] Exprs any_in(const Exprs& row) const { return joined({row, counters_within()}); }

  friend bool operator==(const Factoring&, const Factoring&) = default;

 private:
  Shape extents_;                          ///< of the row axes, and then of the other factors
  size_t row_axes_ = 0;                    ///< how many there are
  std::vector<std::vector<size_t>> axes_;  ///< the factors of each axis, outermost first
};

/// A counter, or 0 for an extent of 1.
Expr index_below(std::string name, Expr extent);

bool depends_on_any(const Exprs& exprs, const Exprs& counters);

/// The distinct counters in `exprs`, which hold no reductions.
Exprs counters_in(const Exprs& exprs);

}  // namespace ingot
