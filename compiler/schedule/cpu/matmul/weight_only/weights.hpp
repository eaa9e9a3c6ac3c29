// Weights that stay quantized, as a CPU reads them: a segment at a time.
#pragma once

#include "compiler/schedule/cpu/matmul/product.hpp"
#include "compiler/schedule/lowering/quantized_operand.hpp"

namespace ingot {

/// One segment of some rows, times the vectors that start at `columns`.
struct SegmentTile {
  Expr segment;
  Exprs rows;
  Exprs columns;
  Totals totals;
};

class QuantizedWeights : public QuantizedOperand {
 public:
  QuantizedWeights(Lowering& lowering, const Node& unpack);

  [[nodiscard]] int64_t padded_depth() const { return segments * segment_length; }
  /// That one column takes in memory.
  [[nodiscard]] int64_t column_bytes() const { return segments * (segment_length * format.bits / 8 + 4); }

  // Vectors along the columns, from `column` on.
  [[nodiscard]] Expr words(Expr segment, Expr word, Expr column) const;
  [[nodiscard]] Expr parameters(Input input, Expr segment, Expr column) const;
  /// Asks for the scales and zero points that the strip with `column` needs some segments from now.
  void prefetch(Expr segment, Expr column) const;

  /// Writes the real values of the vectors that start at `columns`, a line for each step of the segments.
  void dequantize(const Exprs& columns, const Buffer& panel) const;
  /// Adds the products with rows of floats, each `padded_depth` long. Codes become floats in registers.
  void add_products(const SegmentTile& tile, const Buffer& rows) const;
  /// Adds the sums for the i-th row and the j-th vector, times their scales.
  void add_scaled(const SegmentTile& tile, const std::function<Expr(size_t i, size_t j)>& sums) const;
  /// The product of one such row with the real values of one column.
  [[nodiscard]] Expr plain_sum(const Buffer& row, Expr column) const;
  /// The largest magnitude among the scales of each column, in bfloat16.
  [[nodiscard]] PackedWeights largest_scales() const;

  const int64_t segments;

 private:
  [[nodiscard]] Expr block_of(Expr segment) const { return segment * segment_length / format.block; }
  [[nodiscard]] Expr zero_points(Expr segment, Expr column) const;
  /// The codes of step `k` of some words, less their zero points.
  [[nodiscard]] Expr centred_codes(Expr words, int64_t k, Expr zero) const;

  Code& code_ = lowering_.code;
  int lanes_ = lowering_.target.lanes;
};

}  // namespace ingot
