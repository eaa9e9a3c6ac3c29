#include "compiler/ops/nn/convolution.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/nn/activation.hpp"

namespace ingot {
namespace {

Value convolution(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Window window = convolution_window(node, x, node.input(1));
  return plus_bias(conv(x, node.input(1), window, count_attr(node, "group", 1)), node, 2, 1);
}

Value conv_transpose(OnnxNode& node) {
  const Value x = node.input(0);
  const size_t rank = spatial_shape(x).size();
  const WindowSpec spec =
      window_attrs(node, kernel_of(node, expect_rank(node.input(1), x.rank(), "the weights")));
  if (spec.keeps_size() && spec.pads != Ints(2 * rank, 0)) refuse_malformed("pads contradicts auto_pad");
  Ints sizes = node.attr("output_shape", Ints{});
  if (!sizes.empty()) {
    // Some exporters put the batch and the channels in front.
    sizes = axis_attr(node, "output_shape", sizes.size() == rank + 2 ? rank + 2 : rank, 0);
    sizes.erase(sizes.begin(), sizes.end() - std::ssize(spec.kernel));
  }
  const Value y = conv_transpose(x, node.input(1), spec, count_attr(node, "group", 1),
                                 axis_attr(node, "output_padding", rank, 0), sizes);
  return cast(x.dtype(), node.has_input(2) ? y + along_axis(as_real(node.input(2)), y, 1) : y);
}

Value deformable_convolution(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Window window = convolution_window(node, x, node.input(1));
  const Deformation moves{node.input(2), node.find_input(4), count_attr(node, "offset_group", 1)};
  return plus_bias(deformable_conv(x, node.input(1), window, count_attr(node, "group", 1), moves), node, 3,
                   1);
}

Value columns_to_image(OnnxNode& node) {
  const Shape image = sizes_in(node.input(1));
  const WindowSpec spec = window_attrs(node, sizes_in(node.input(2)));
  return columns_to_image(node.input(0), image, slide_window(node.graph(), image, spec).window);
}

Values causal_convolution(OnnxNode& node) {
  const Values results =
      causal_conv(as_real(node.input(0)), node.input(1), count_attr(node, "dilation", 1), node.find_input(3));
  const Value y = plus_bias(results[0], node, 2, 1);
  return {choice_index(node, "activation", {"none", "silu", "swish"}) != 0 ? swish(y) : y, results[1]};
}

constexpr auto operators = std::to_array<Operator>({
    {"CausalConvWithState", causal_convolution},
    {"Col2Im", columns_to_image},
    {"Conv", convolution},
    {"ConvTranspose", conv_transpose, Halves::keep},
    {"DeformConv", deformable_convolution},
});

}  // namespace

OperatorFamily convolution_operators() { return {"Convolution", operators}; }

}  // namespace ingot
