// Pooling over regions of interest.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

Value max_roi_pool(OnnxNode& node);
Value roi_align(OnnxNode& node);

}  // namespace ingot
