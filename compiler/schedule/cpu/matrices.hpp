// A matrix product or a pointwise convolution, seen as `count` products of plain matrices.
#pragma once

#include "compiler/schedule/cpu/panels.hpp"

namespace ingot {

class Matrices {
 public:
  /// With `may_stack`, products that share their right operand become one with all of their rows.
  Matrices(Lowering& lowering, const Stage& stage, bool may_stack);

  Expr count;
  Expr rows;
  Expr depth;
  Expr columns;

  /// The point of the stage's domain.
  [[nodiscard]] Exprs point(Expr matrix, Expr row, Expr column) const;
  [[nodiscard]] RightOperand right(Expr matrix) const;

  /// Tells `product` of the left operand's rows from `first_row` on. They are first copied to scratch memory
  /// if they have to be computed or are scattered; `key` is the same for two tasks only if those rows are.
  void supply_left(Product& product, Expr matrix, Expr first_row, Expr key) const;

 private:
  [[nodiscard]] Access factor(size_t side, const Exprs& point, Expr k) const;
  [[nodiscard]] bool is_left_ready() const;

  Lowering& lowering_;
  const Node& node_;
  Shape batch_;
  Shape row_shape_;
};

}  // namespace ingot
