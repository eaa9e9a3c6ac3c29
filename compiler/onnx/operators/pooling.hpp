// The pooling that other operators contain.
#pragma once

#include "compiler/onnx/node.hpp"

namespace ingot {

/// AveragePool of `x`, by the attributes of `node`.
Value window_averages(const OnnxNode& node, Value x);

}  // namespace ingot
