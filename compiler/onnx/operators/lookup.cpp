#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily lookup_operators() { return {"Lookup tables", {}}; }

}  // namespace ingot
