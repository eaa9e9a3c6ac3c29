#include "compiler/onnx/operator.hpp"

namespace ingot {

OperatorFamily convolution_operators() { return {"Convolution", {}}; }

}  // namespace ingot
