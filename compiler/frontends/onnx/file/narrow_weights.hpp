// Weights of 4-bit and 2-bit integers, which the graph has no element type for.
#pragma once

#include <onnx/onnx_pb.h>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"

namespace ingot {

/// Rewrites as int8 each such weight that is only ever dequantized, since that gives the same numbers. The
/// others stay, to be refused: with a wider type, they would saturate or wrap at other limits.
void widen_narrow_weights(onnx::GraphProto& graph, const TensorReader& tensors);

}  // namespace ingot
