#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily sequence_operators() { return {"Sequences and optionals", {}}; }

}  // namespace ingot
