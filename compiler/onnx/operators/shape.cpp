#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily shape_operators() { return {"Shapes and movement", {}}; }

}  // namespace ingot
