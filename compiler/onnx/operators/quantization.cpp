#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily quantization_operators() { return {"Quantization", {}}; }

}  // namespace ingot
