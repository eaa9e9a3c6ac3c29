// The convolutions that other operators contain, or that have a file of their own.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

/// How Conv slides `weights` over `x`, by the attributes of `node`.
Window convolution_window(const OnnxNode& node, Value x, Value weights);

/// Conv of `x` with `weights`, by the attributes of `node`.
Value convolve(const OnnxNode& node, Value x, Value weights);

Value conv_transpose(OnnxNode& node);

}  // namespace ingot
