#include "compiler/ir/expr/expansions.hpp"

namespace ingot {
namespace {

/// `bits` without its low `count` bits, rounded to nearest even.
Expr round_off(Expr bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Expr widened(Expr half) {
  const Expr bits = cast(DType::uint32, bitcast(DType::uint16, half));
  if (half.dtype() == DType::bfloat16) return bitcast(DType::float32, bits << 16);
  const Expr moved = ((bits & 0x8000) << 16) | ((bits & 0x7fff) << 13);
  return select(eq(bits & 0x7c00, 0x7c00), bitcast(DType::float32, moved | 0x7f800000),
                bitcast(DType::float32, moved) * 0x1p112);
}

Expr narrowed(Expr single, DType dtype) {
  const Expr bits = bitcast(DType::uint32, single);
  const Expr is_nan = ne(single, single);
  Expr result = select(is_nan, (bits >> 16) | 0x40, round_off(bits, 16));
  if (dtype == DType::float16) {
    const Expr magnitude = abs(single);
    const Expr normal = round_off((bits & 0x7fffffff) - ((127 - 15) << 23), 13);
    // Adding a half leaves the subnormal's bits, rounded, at the bottom.
    const Expr subnormal = bitcast(DType::uint32, magnitude + 0.5) - 0x3f000000;
    const Expr finite = select(magnitude < 0x1p-14, subnormal, normal);
    result = ((bits >> 16) & 0x8000) | select(is_nan, 0x7e00, select(magnitude >= 65520.0, 0x7c00, finite));
  }
  return bitcast(dtype, cast(DType::uint16, result));
}

}  // namespace

Rewriter expanding_half_conversions(bool includes_float16) {
  return replacing(Op::cast, [includes_float16](Expr conversion) {
    const auto is_expanded = [&](DType dtype) {
      return dtype == DType::bfloat16 || (dtype == DType::float16 && includes_float16);
    };
    if (is_expanded(conversion[0].dtype())) return widened(conversion[0]);
    return is_expanded(conversion.dtype()) ? narrowed(conversion[0], conversion.dtype()) : conversion;
  });
}

}  // namespace ingot
