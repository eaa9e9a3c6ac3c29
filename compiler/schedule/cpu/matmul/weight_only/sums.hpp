// A task's sums of some rows with quantized weights, and the guard that keeps them to the error rule.
//
// A sum in fixed point errs in proportion to the row's largest element, even if that one's weight is zero. A
// sum is no larger than its terms, so one that is not far below that product of magnitudes is right. The few
// others are taken again, plainly, and so are all that are not finite.
#pragma once

#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/matmul/weight_only/fixed_point.hpp"

namespace ingot {

class WeightOnlySums {
 public:
  /// Stages `rows` of the left operand: in so many `limbs` of fixed point, or for 0 as floats. `key` is the
  /// same for two tasks only if those rows are.
  WeightOnlySums(Lowering& lowering, const Matrices& matrices, const QuantizedWeights& weights, Piece rows,
                 Expr key, int limbs);

  void add_products(const SegmentTile& tile) const;
  /// Replaces the doubtful sums of panels from `first_panel` on, and then runs the stage's epilogue.
  [[nodiscard]] Finish mend_and_finish(Expr first_panel, Tile tile) const;

 private:
  /// Copies a row of the left operand, and pads it to whole segments.
  void copy_row(Expr row, const Buffer& buffer, Expr start) const;
  void mend(Expr row, Expr first, int64_t width, const std::function<Expr(Expr)>& sum) const;

  Lowering& lowering_;
  Code& code_;
  const Matrices& matrices_;
  const QuantizedWeights& weights_;
  Piece rows_;
  std::optional<FixedPointRows> fixed_point_;
  Buffer floats_;  ///< all rows, or the one on its way to fixed point
};

}  // namespace ingot
