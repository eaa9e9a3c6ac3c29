#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily indexing_operators() { return {"Indexing", {}}; }

}  // namespace ingot
