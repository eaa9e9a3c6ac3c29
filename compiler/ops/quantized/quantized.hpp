// Linear quantization: real = (integer - zero point) * scale.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Integers, with a zero point of their type that broadcasts against them.
struct Codes {
  Value integers;
  Value zero_point;
};

struct Quantized {
  Codes codes;
  Value scale;  ///< broadcasts against the integers too
};

/// The nearest integer of type `dtype`, with ties to even. NaN gives the lowest.
Expr saturated(DType dtype, Expr real);

/// `steps`, a real number of quantization steps, rounded and then moved by the zero point, in its type.
Expr code_of(Expr steps, Expr zero_point);
Value code_of(Value steps, Value zero_point);

/// For use in a definition: the scale or zero point of the element at `indices`.
Expr parameter_at(Value parameter, Exprs indices, primitive::Granularity granularity);

/// The caller checks that the parameters fit `x`. Either may also be a scalar, whatever the granularity.
Value quantize(Value x, Value scale, Value zero_point, primitive::Granularity granularity = {});
/// `x` holds integers, or narrow floats that have been decoded.
Value dequantize(Value x, Value scale, Value zero_point, primitive::Granularity granularity = {},
                 DType dtype = DType::float32);

/// `x` as uint8, over a range that just holds its elements and zero.
Quantized quantize_dynamically(Value x);

/// The int32 products of 8-bit operands less their zero points, which may not vary along what is summed.
/// The product itself takes the integers as they are stored, and the zero points correct its result.
Value centred_matmul(Codes a, Codes b);
/// `x` has one zero point, which also fills its padding.
Value centred_conv(Codes x, Codes weights, const Window& window, int64_t groups);

/// The float32 product of the real values.
Value quantized_matmul(const Quantized& a, const Quantized& b);

/// A scalar in place of a constant whose elements are all equal, and any other `parameter` as it is.
Value compacted(Value parameter);

}  // namespace ingot
