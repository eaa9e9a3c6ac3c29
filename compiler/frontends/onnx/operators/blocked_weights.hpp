// ONNX Runtime's operators for weights that are quantized in blocks. Constant ones stay packed.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

/// Both take 16-bit floats as they are.
Value matmul_n_bits(OnnxNode& node);
Value gather_block_quantized(OnnxNode& node);

}  // namespace ingot
