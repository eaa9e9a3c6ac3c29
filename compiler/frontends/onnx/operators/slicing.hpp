// The shape operators that cut a tensor down or extend it.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

Value strided_slice(OnnxNode& node);
Values split(OnnxNode& node);
Value pad(OnnxNode& node);
Value center_crop_pad(OnnxNode& node);

}  // namespace ingot
