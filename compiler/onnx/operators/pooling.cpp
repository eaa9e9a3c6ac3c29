#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily pooling_operators() { return {"Pooling", {}}; }

}  // namespace ingot
