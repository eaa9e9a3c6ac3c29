#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily selection_operators() { return {"Sorting and selection", {}}; }

}  // namespace ingot
