#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily loss_operators() { return {"Losses", {}}; }

}  // namespace ingot
