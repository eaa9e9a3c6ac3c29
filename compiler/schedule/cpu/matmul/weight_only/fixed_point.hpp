// Rows of the left operand in fixed point, so that the weights' codes are multiplied as they are:
//
//     sum of a * (code - zero) * scale  =  scale * (sum of a * code  -  zero * sum of a)
//
// Each segment of a is split into byte *limbs*. The first counts multiples of 1/127 of its largest element,
// and each further one holds what rounding has left. Three make 24 bits, as in a float32.
#pragma once

#include "compiler/schedule/cpu/matmul/weight_only/weights.hpp"

namespace ingot {

/// Whether the target multiplies bytes so much faster than floats that this pays.
bool has_fast_bytes(const Target& target);

class FixedPointRows {
 public:
  FixedPointRows(Lowering& lowering, const QuantizedWeights& weights, Expr rows, int limbs);

  /// Converts a row from the floats in `line`.
  void store(Expr row, const Buffer& line) const;
  void add_products(const SegmentTile& tile) const;
  /// The magnitude from which a row's sum in a column keeps the error rule.
  [[nodiscard]] Expr least_trusted(Expr row, Expr column) const;

 private:
  /// Row by row: the sums for the `bits` of each code from `shift` on, in units of each row's step.
  [[nodiscard]] Exprs integer_sums(const SegmentTile& tile, int shift, int bits) const;

  Code& code_;
  const QuantizedWeights& weights_;
  const MicroKernel& kernel_;
  int lanes_;
  int limbs_;
  Buffer bytes_;    ///< [row][segment][limb][k]
  Buffer offsets_;  ///< [row][segment]: minus its sum, times the zero point if that is common
  Buffer steps_;    ///< [row][segment]: what a unit of its first limb stands for
  Buffer floors_;   ///< [row]: a sum under this, times its column's largest scale, is doubtful
  std::optional<Buffer> largest_scales_;
};

}  // namespace ingot
