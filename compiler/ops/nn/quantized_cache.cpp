#include "compiler/ops/nn/quantized_cache.hpp"

#include <cstdint>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {
namespace {

constexpr int nibble_zero = 8;

}  // namespace

Value quantize_cache(Value heads, const CacheQuantization& format) {
  const int highest = (1 << (format.bits - 1)) - 1;
  // ONNX Runtime multiplies by the reciprocal, and takes a scale of 0 for 1. A quotient may round otherwise.
  const Value reciprocal = where(eq(format.scale, 0), 1, 1 / format.scale);
  const Value steps = map(as_real(heads) * reciprocal, [&](Expr real) {
    return cast(DType::int32, round(max(select(real < highest, real, highest), -highest - 1)));
  });
  if (format.bits == 8) return cast(DType::int8, steps);

  heads.builder().require(eq(heads.dim(3) % 2, 0), "a head of {} does not fill whole bytes", {heads.dim(3)});
  return compute(heads.builder(), with_entry(heads.shape(), 3, heads.dim(3) / 2), [&](const Exprs& i) {
    const auto nibble = [&](int half) { return steps(with_entry(i, 3, 2 * i[3] + half)) + nibble_zero; };
    return cast(DType::uint8, nibble(0) + 16 * nibble(1));
  });
}

Value dequantize_cache(Value codes, const CacheQuantization& format) {
  if (format.bits == 8) {
    // As this primitive, the codes are widened where they are read, and never stored as floats.
    const Value zero = scalar(codes.builder(), DType::int8, 0);
    if (format.scale.rank() == 0) return dequantize(codes, format.scale, zero);
    const primitive::Granularity all_tokens{.axis = 2, .block_size = INT32_MAX};
    return dequantize(codes, broadcast_to(format.scale, with_entry(codes.shape(), 2, 1)), zero, all_tokens);
  }
  const Value steps =
      compute(codes.builder(), with_entry(codes.shape(), 3, 2 * codes.dim(3)), [&](const Exprs& i) {
        const Expr pair = cast(DType::int32, codes(with_entry(i, 3, i[3] / 2)));
        return cast(DType::float32, select(eq(i[3] % 2, 0), pair & 15, pair >> 4) - nibble_zero);
      });
  return steps * format.scale;
}

}  // namespace ingot
