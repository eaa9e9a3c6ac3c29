// Linear quantization: real = (integer - zero point) * scale.
#pragma once

#include "compiler/onnx/node.hpp"

namespace ingot {

/// The input at `position` as int32, less the zero point at `zero_position` if there is one. A vector of zero
/// points runs along `axis`.
Value centred_input(const OnnxNode& node, size_t position, size_t zero_position, int64_t axis);

/// A scale or zero point, shaped to broadcast against `x`. A vector runs along `axis`.
Value spread_over(Value x, Value parameter, int64_t axis);

/// `steps`, a real number of quantization steps, rounded and moved by the zero point at `position`. It has
/// the zero point's type, or `fallback` if the node has none.
Value quantize_steps(Value steps, const OnnxNode& node, size_t position, DType fallback);

struct Quantized {
  Value integers;
  Value scale;
  Value zero_point;
};

/// `x` as uint8, over a range that just holds its elements and zero.
Quantized quantize_dynamically(Value x);

Value dequantize_packed(OnnxNode& node);

}  // namespace ingot
