// The convolution before a depthwise one, which writes straight into that one's band. Its result, the largest
// tensor of an inverted residual block, then never leaves the cache. It is pointwise, or a network's stem.
#pragma once

#include <optional>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"

namespace ingot {

class Expansion {
 public:
  /// `target` has the registers that a tile may take.
  Expansion(Lowering& lowering, const Target& target, const Stage& stage, ValueId result);

  /// Its columns are a block of the band's channels.
  [[nodiscard]] Tile tile() const { return tile_; }

  /// Readies the left operand for the band's rows, less the first `skipped`. `key` is the same for two tasks
  /// only if those are.
  void prepare(const Band& band, Expr image, Expr skipped, Expr key);
  /// Writes one block of channels of those rows.
  void emit(const Band& band, Expr block) const;

 private:
  [[nodiscard]] Tile float_tile(const Target& target) const;
  /// In the result, of a row of the product.
  [[nodiscard]] Exprs position_of(Expr pixel) const;
  LeftOperand windows_of(Expr rows, Expr most_rows, Expr key);

  Lowering& lowering_;
  const Stage& stage_;
  ValueId result_;
  Shape pixels_ = part_of(stage_.domain, 2);
  std::optional<Matrices> matrices_;  ///< if it is pointwise
  RightOperand filters_;
  std::optional<IntegerProduct> integers_;
  Tile tile_;
  // Of the task.
  Expr image_;
  Expr first_row_;
  StagedRows left_;
};

}  // namespace ingot
