#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily math_operators() { return {"Arithmetic and logic", {}}; }

}  // namespace ingot
