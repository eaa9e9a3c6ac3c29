#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily generator_operators() { return {"Constants and random numbers", {}}; }

}  // namespace ingot
