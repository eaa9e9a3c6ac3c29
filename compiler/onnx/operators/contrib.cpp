#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily contrib_operators() { return {"ONNX Runtime's transformer operators", {}}; }

}  // namespace ingot
