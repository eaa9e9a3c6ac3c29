#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily reduction_operators() { return {"Reductions", {}}; }

}  // namespace ingot
