#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily attention_operators() { return {"Attention", {}}; }

}  // namespace ingot
