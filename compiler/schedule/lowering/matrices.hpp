// A matrix product or a pointwise convolution, seen as `count` products of plain matrices.
#pragma once

#include "compiler/fusion/fusion.hpp"

namespace ingot {

/// Whether `rows` is at most `most`. It is false outright if only a size of 0 would make it so.
Expr are_few(Expr rows, int64_t most);

class Matrices {
 public:
  /// With `may_stack`, products that share their right operand become one with all of their rows.
  Matrices(const Graph& graph, const Stage& stage, bool may_stack);

  const Stage& stage;
  Expr count;
  Expr rows;
  Expr depth;
  Expr columns;

  /// Of the sums.
  [[nodiscard]] DType dtype() const { return node_.definition.dtype(); }
  /// The point of the stage's domain.
  [[nodiscard]] Exprs point(Expr matrix, Expr row, Expr column) const;
  /// The k-th factor, from the left (0) or right (1) operand, of the sum at `point`.
  [[nodiscard]] Access factor(size_t side, const Exprs& point, Expr k) const;

 private:
  const Graph& graph_;
  const Node& node_;
  Shape batch_;
  Shape row_shape_;
};

}  // namespace ingot
