// Products with few rows or few columns. They use each element of the other operand so few times that packing
// it would cost more than the arithmetic. So they read it where it lies, with vectors along its memory:
//
//     inner products                              outer products
//     thin  ------>                               thin  x  (broadcast)
//     wide  ------>  vectors along the depth      wide  ------>  vectors along the results
//           ------>                                     ------>
#pragma once

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot {

/// Emits the product in one of those ways if it is thin, and has `otherwise` emit it if not. With free rows,
/// each run chooses.
void emit_thin_product_or(Lowering& lowering, const Matrices& matrices, const Code::Body& otherwise);

/// The rows of the left operand and the columns of the right one are both *lines* here.
class ThinProduct {
 public:
  /// The left (0) or right (1) operand has at most `most_lines`.
  ThinProduct(Lowering& lowering, const Matrices& matrices, size_t thin_side, int64_t most_lines);

  /// The k-th element of the thin operand's i-th line, and of the wide one's j-th.
  [[nodiscard]] Access thin(Expr matrix, Expr i, Expr k) const;
  [[nodiscard]] Access wide(Expr matrix, Expr j, Expr k) const;
  /// Emits the epilogue for the product of those lines.
  void finish(Expr matrix, Expr i, Expr j, Expr sum) const;

  /// How many of the thin lines to take side by side.
  [[nodiscard]] int64_t thin_at_once() const;

  Lowering& lowering;
  const Matrices& matrices;
  const MicroKernel& kernel;
  const int lanes;
  const Expr thin_lines;
  const Expr wide_lines;

 private:
  [[nodiscard]] Exprs point(Expr matrix, Expr i, Expr j) const;

  size_t thin_side_;
};

/// For a wide operand whose lines run along memory, and for one whose lines lie side by side there.
void emit_inner_products(const ThinProduct& product);
void emit_outer_products(const ThinProduct& product);

}  // namespace ingot
