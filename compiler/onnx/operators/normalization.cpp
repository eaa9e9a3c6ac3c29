#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily normalization_operators() { return {"Normalisation", {}}; }

}  // namespace ingot
