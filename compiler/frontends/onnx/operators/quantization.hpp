// Reads quantized operands from a node, and refuses scales and zero points that do not fit them.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {

/// Where a scale or a zero point may vary.
enum class Per : uint8_t {
  tensor,
  row,     ///< of the left operand of a matrix product, and perhaps its batch
  column,  ///< of the right one
  filter,  ///< along the first axis
};

/// The float32 scale at `position`, shaped to broadcast against `x`.
Value scale_input(const OnnxNode& node, size_t position, Value x, Per per = Per::tensor);

/// `x` with the zero point at `position`, which is 0 if the node has none.
Codes codes_input(const OnnxNode& node, size_t position, Value x, Per per = Per::tensor);

/// `x` with the scale and the zero point at these positions.
Quantized quantized_input(const OnnxNode& node, size_t scale, size_t zero_point, Value x,
                          Per per = Per::tensor);

/// The real values of an `x` that has one scale and one zero point.
Value real_input(const OnnxNode& node, size_t scale, size_t zero_point, Value x);

/// The zero point of the node's result. If it has none, a 0 in the type of the first input.
Value result_zero_point(const OnnxNode& node, size_t position);

/// The real values of GatherBlockQuantized's data, where that is a narrow float.
Value dequantized_table(const OnnxNode& node);

}  // namespace ingot
