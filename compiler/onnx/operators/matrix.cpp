#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily matrix_operators() { return {"Matrices", {}}; }

}  // namespace ingot
