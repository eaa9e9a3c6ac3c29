// The indexing operators that write: each gives a copy of its first input with some elements updated.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

Value scatter_elements(OnnxNode& node);
Value scatter_nd(OnnxNode& node);
Value tensor_scatter(OnnxNode& node);

}  // namespace ingot
