// What the importers of neural network layers share.
#pragma once

#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {

/// `x` in the type that its arithmetic happens in. Refuses a tensor that is not of floats.
Value as_real(Value x);

/// A vector with an entry for each index of `axis` in `x`, shaped to broadcast against `x`.
Value along_axis(Value vector, Value x, int64_t axis);

/// `layer`, which works on [batch, channels, ...], applied to an `x` that may be [batch, ..., channels].
Value with_channels_first(Value x, bool has_channels_last, const std::function<Value(Value)>& layer);

/// `x` plus the vector at input `position` along `axis`, if the node has that input.
Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis);

}  // namespace ingot
