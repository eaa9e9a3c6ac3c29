#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily image_operators() { return {"Images", {}}; }

}  // namespace ingot
