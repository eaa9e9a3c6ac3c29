#include "compiler/ir/expr/expansions.hpp"

namespace ingot {
namespace {

/// Of the lanes of `operand` that lie over each sum, the one at `position`, as an int32.
Expr part_of_group(Expr operand, DType sums, int64_t position) {
  if (operand->lanes == 1) return cast(DType::int32, operand);
  const int64_t bits = 8 * size_of(operand.dtype());
  return cast(DType::int32, cast(operand.dtype(), regroup(sums, operand) >> position * bits));
}

}  // namespace

Expr expanded_dot(Expr product) {
  const DType dtype = product.dtype();
  Expr total = cast(DType::int32, 0);
  for (int64_t position = 0; position < size_of(dtype) / size_of(product[0].dtype()); ++position) {
    total = total + part_of_group(product[0], dtype, position) * part_of_group(product[1], dtype, position);
  }
  if (dtype == DType::int16) total = cast(dtype, clamp(total, INT16_MIN, INT16_MAX));
  return total + product[2];
}

}  // namespace ingot
