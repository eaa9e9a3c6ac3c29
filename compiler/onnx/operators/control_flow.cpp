#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily control_flow_operators() { return {"Control flow", {}}; }

}  // namespace ingot
