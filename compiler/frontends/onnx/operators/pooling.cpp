#include "compiler/ops/nn/pooling.hpp"

#include <cmath>

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/nn/sampling.hpp"

namespace ingot {
namespace {

Window pooling_window(const OnnxNode& node) {
  return slide_window(node.graph(), spatial_shape(node.input(0)), pooling_attrs(node)).window;
}

Values max_pool(OnnxNode& node) {
  const Value x = node.input(0);
  const Window window = pooling_window(node);
  const Value maxima = pool(Op::max, x, window);
  const bool is_column_major = node.flag("storage_order");
  if (!node.has_output(1)) return {maxima};
  return {maxima, positions_of_maxima(x, maxima, window, is_column_major)};
}

Shape unpooled_shape(const OnnxNode& node) {
  const Value x = node.input(0);
  const size_t rank = spatial_shape(x).size();
  const Ints kernel = axis_attr(node, "kernel_shape", rank, 1);
  const Ints strides = axis_attr(node, "strides", rank, 1);
  const Ints pads = axis_attr(node, "pads", 2 * rank, 0);
  if (node.has_input(2)) return sizes_in(require_shape(node.input(2), {x.rank()}, "output_shape"));
  Shape shape = x.shape();
  for (size_t axis = 0; axis < rank; ++axis) {
    shape[axis + 2] = (shape[axis + 2] - 1) * strides[axis] + kernel[axis] - pads[axis] - pads[rank + axis];
  }
  return shape;
}

Value max_unpool(OnnxNode& node) { return max_unpool(node.input(0), node.input(1), unpooled_shape(node)); }

Value max_roi_pool(OnnxNode& node) {
  const Ints bins = node.attr<Ints>("pooled_shape");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1) refuse("pooled_shape must be two positive sizes");
  return max_roi_pool(as_real(node.input(0)), as_real(node.input(1)),
                      {bins, node.attr("spatial_scale", 1.0F)});
}

double norm_order(const OnnxNode& node) {
  if (node.opset() >= 2) return static_cast<double>(count_attr(node, "p", 2));
  const float p = node.attr("p", 2.0F);
  if (!std::isfinite(p) || p <= 0) refuse("p is {}, but must be positive and finite", p);
  return p;
}

Value lp_pool(OnnxNode& node) {
  return p_norm(as_real(node.input(0)), norm_order(node),
                [&](Value powers) { return pool(Op::add, powers, pooling_window(node)); });
}

Value global_lp_pool(OnnxNode& node) {
  return p_norm(as_real(node.input(0)), norm_order(node),
                [](Value powers) { return reduce(Op::add, powers, axes_from(powers, 2)); });
}

Value global_max_pool(OnnxNode& node) { return reduce(Op::max, node.input(0), axes_from(node.input(0), 2)); }

Value average_pool(OnnxNode& node) {
  return average_pool(as_real(node.input(0)), pooling_attrs(node),
                      node.flag("count_include_pad") ? Divisor::padded_image : Divisor::image);
}

Value global_average_pool(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  return mean(x, axes_from(x, 2));
}

constexpr auto operators = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"GlobalAveragePool", global_average_pool},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_max_pool},
    {"LpPool", lp_pool},
    {"MaxPool", max_pool},
    {"MaxRoiPool", max_roi_pool},
    {"MaxUnpool", max_unpool, Halves::keep},
});

}  // namespace

OperatorFamily pooling_operators() { return {"Pooling", operators}; }

}  // namespace ingot
