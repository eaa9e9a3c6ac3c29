#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily recurrent_operators() { return {"Recurrent layers", {}}; }

}  // namespace ingot
