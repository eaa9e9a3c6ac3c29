// The sums of a product whose right operand is an Unpack (ops/packed_matrix.hpp), taken a *segment* at a
// time: up to 32 steps of the depth, all of one block, so that they share a scale. Codes are unpacked in
// registers. If the left operand a is turned into bytes, they are multiplied as they are:
//
//     sum of a * (code - zero) * scale  =  scale * (sum of a * code  -  zero * sum of a)
//
// That errs in proportion to the largest a, even if its weight is zero. A sum is no larger than its terms, so
// one that is not far below that product of magnitudes is right. `mend` takes the few others again, plainly.
#pragma once

#include "compiler/schedule/cpu/matmul/tiles.hpp"
#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot {

/// The Unpack that is the product's whole right operand, or null if there is none that PackedSums takes.
const Node* packed_operand(const Lowering& lowering, const Matrices& matrices);

/// How a segment of the left operand is multiplied.
enum class LeftForm : uint8_t {
  floats,
  int8,    ///< rounded to multiples of 1/127 of its largest element
  digits,  ///< as that, and two more bytes for what rounding leaves, which makes 24 bits as in a float32
};

class PackedSums {
 public:
  /// Where the total for the i-th of some rows and the j-th of some vectors lies.
  using Totals = std::function<Expr(size_t i, size_t j)>;

  PackedSums(Lowering& lowering, const Matrices& matrices, const Node& weights, LeftForm form);

  [[nodiscard]] int64_t segments() const { return segments_; }
  /// That one column takes in memory.
  [[nodiscard]] int64_t column_bytes() const;

  /// Makes `rows` of the left operand ready. `key` is the same for two tasks only if those rows are.
  void stage_left(const Piece& rows, Expr key);
  /// Adds a segment's products of some staged rows with the vectors that start at `columns`.
  void add_segment(Expr segment, const Exprs& rows, const Exprs& columns, const Totals& totals);
  /// Replaces a row's doubtful sums, for `width` columns from `first` on. `sum` gives the place of each.
  void mend(Expr row, Expr first, int64_t width, const std::function<Expr(Expr)>& sum);
  /// Asks for the scales and zero points that the strip with `column` needs some segments from now.
  void prefetch(Expr segment, Expr column);
  /// Writes the real values of the vectors that start at `columns`, a line for each step of the segments.
  void unpack(const Exprs& columns, const Buffer& panel);
  [[nodiscard]] int64_t padded_depth() const { return segments_ * length_; }

 private:
  struct Site {
    Expr segment;
    Exprs rows;
    Exprs columns;
  };

  /// Copies a row of the left operand, and pads it to whole segments.
  void copy_row(Expr row, const Buffer& buffer, Expr start);
  void stage_bytes(Expr row, const Buffer& line);
  /// The largest magnitude among the scales of each column.
  [[nodiscard]] PackedWeights largest_scales() const;
  Expr plain_sum(Expr row, Expr column);
  /// A vector of the codes, the scales or the zero points.
  Expr vector_of(size_t input, Expr line, Expr column);
  Expr words(const Site& site, Expr word, size_t vector);
  Expr zero_points(Expr segment, Expr column);
  /// The codes of step `k` of some words, less their zero points.
  [[nodiscard]] Expr centred_codes(Expr words, int64_t k, Expr zeros) const;
  /// For each row and vector: minus the zero point, times the sum of the row's segment.
  Expr correction(const Site& site, size_t row, size_t vector);
  /// Row by row.
  Exprs float_sums(const Site& site);
  /// The sums for the `bits` of each code from `shift` on, in units of each row's step.
  Exprs integer_sums(const Site& site, int shift, int bits);

  Lowering& lowering_;
  Code& code_;
  const Matrices& matrices_;
  const Node& weights_;
  primitive::Unpack format_;
  int digits_;  ///< bytes for each element of the left operand, or 0 for floats
  int lanes_;
  int64_t length_;  ///< of a segment
  int64_t segments_;
  std::optional<double> common_zero_;

  Piece rows_;
  Buffer floors_;  ///< for each row of bytes: a sum under this, times its column's largest scale, is doubtful
  std::optional<Buffer> largest_scales_;

  // By row and segment.
  Buffer left_;
  Buffer offsets_;  ///< minus the sum of the segment, times the zero point if that is common
  Buffer steps_;    ///< what one step of its integers stands for
};

}  // namespace ingot
