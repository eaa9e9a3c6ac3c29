// An operand of a product. The left and the right one look alike here: lines, each as long as the depth.
#pragma once

#include <functional>
#include <optional>

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot::gpu {

struct Factor {
  Shape lines;  ///< the rows of the left operand, or the columns of the right
  Shape depth;
  std::function<Expr(Expr matrix, const Exprs& line, const Exprs& k)> element;
  bool is_tf32 = false;  ///< whether its elements have been rounded to that

  /// The narrowest type that is known to hold each element: float32, float16 or a byte.
  [[nodiscard]] DType dtype() const;
  /// Whether neighbours in memory lie along the depth, rather than in neighbouring lines.
  [[nodiscard]] bool runs_along_depth() const;
  /// Whether each `lanes` neighbours, as this type, are one aligned load and no more. Their number must
  /// divide the axis that they run along.
  [[nodiscard]] bool is_stored_as(DType type, int lanes) const;
};

using FactorAccess = std::function<Access(Expr matrix, const Exprs& line, const Exprs& k)>;

/// `count` matrices of a value's elements. A constant is packed when compiling, as float16 if that loses
/// nothing. It then runs along the depth, unless it is to be the right operand of tiles, whose left one has
/// the type `partner`: it then lies as those take it. Packing may add zeros to its last line or depth axis.
Factor factor_of(Lowering& lowering, Expr count, const Shape& lines, const Shape& depth,
                 const FactorAccess& access, std::optional<DType> partner = {});

Factor left_factor(Lowering& lowering, const Matrices& matrices);
Factor right_factor(Lowering& lowering, const Matrices& matrices, std::optional<DType> partner = {});

/// The element of a convolution's input under one tap of its window, or what the padding holds. `pixel` is
/// the image and then the position in the output.
Expr under_window(Lowering& lowering, const Node& conv, const Exprs& pixel, Expr channel, const Exprs& tap);

/// Tensor cores would only cut off the lower bits of a float32.
Expr rounded_to_tf32(Expr value);

}  // namespace ingot::gpu
