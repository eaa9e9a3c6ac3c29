#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily signal_operators() { return {"Signals", {}}; }

}  // namespace ingot
