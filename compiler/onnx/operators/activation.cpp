#include <array>

#include "compiler/onnx/operator.hpp"
#include "compiler/ops/elementwise.hpp"

namespace ingot {
namespace {

Value relu(OnnxNode& node) { return max(node.input(0), 0); }

Value logistic(OnnxNode& node) { return sigmoid(node.input(0)); }

Value hard_sigmoid(OnnxNode& node) {
  const Value x = node.input(0);
  return clamp(node.attr("alpha", 0.2F) * x + node.attr("beta", 0.5F), 0, 1);
}

constexpr auto operators = std::to_array<Operator>({
    {"HardSigmoid", hard_sigmoid},
    {"Relu", relu},
    {"Sigmoid", logistic},
});

}  // namespace

OperatorFamily activation_operators() { return {"Activations", operators}; }

}  // namespace ingot
