// Checks and conversions for the operands of neural network layers.
#pragma once

#include "compiler/onnx/node.hpp"

namespace ingot {

/// `x` in the type that its arithmetic happens in. Refuses a tensor that is not of floats.
Value as_real(Value x);

/// Refuses `x` unless it has this shape. An undefined size matches any.
Value with_shape(Value x, const Shape& shape, std::string_view what);
Value with_rank(Value x, int64_t rank, std::string_view what);

/// A vector with an entry for each index of `axis` in `x`, shaped to broadcast against `x`.
Value along_axis(Value vector, Value x, int64_t axis);

/// `x` plus the vector at input `position` along `axis`, if the node has that input.
Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis);

}  // namespace ingot
