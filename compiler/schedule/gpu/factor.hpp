// An operand of a product. The left and the right one look alike here: lines, each as long as the depth.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot::gpu {

struct Factor {
  Shape lines;  ///< the rows of the left operand, or the columns of the right
  Shape depth;
  std::function<Expr(Expr matrix, const Exprs& line, const Exprs& k)> element;

  /// The narrowest type that is known to hold each element: float32, float16 or a byte.
  [[nodiscard]] DType dtype() const;
  /// Whether neighbours in memory lie along the depth, rather than in neighbouring lines.
  [[nodiscard]] bool runs_along_depth() const;
  /// Whether a tile of `dtype` is filled by plain copies of whole words, which a GPU can do in the
  /// background.
  [[nodiscard]] bool is_copied_as(DType type) const;
};

using FactorAccess = std::function<Access(Expr matrix, const Exprs& line, const Exprs& k)>;

/// `count` matrices of a value's elements. A constant is packed when compiling: along the depth, and as
/// float16 if that loses nothing.
Factor factor_of(Lowering& lowering, Expr count, const Shape& lines, const Shape& depth,
                 const FactorAccess& access);

Factor left_factor(Lowering& lowering, const Matrices& matrices);
Factor right_factor(Lowering& lowering, const Matrices& matrices);

/// The element of a convolution's input under one tap of its window, or what the padding holds. `pixel` is
/// the image and then the position in the output.
Expr under_window(Lowering& lowering, const Node& conv, const Exprs& pixel, Expr channel, const Exprs& tap);

}  // namespace ingot::gpu
