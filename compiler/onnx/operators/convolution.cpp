#include <array>

#include "compiler/onnx/operator.hpp"
#include "compiler/onnx/operators/layer.hpp"
#include "compiler/onnx/operators/window.hpp"
#include "compiler/ops/linear.hpp"

namespace ingot {
namespace {

Value convolution(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Value weights = node.input(1);
  const Window window = slide_window(node, spatial_shape(x), kernel_of(node, weights)).window;
  return plus_bias(conv(x, weights, window, node.attr("group", 1)), node, 2, 1);
}

constexpr auto operators = std::to_array<Operator>({
    {"Conv", convolution},
});

}  // namespace

OperatorFamily convolution_operators() { return {"Convolution", operators}; }

}  // namespace ingot
