// Operators that were experimental in ONNX up to opset 9, and have since been taken out of it.
#include <vector>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/rearranging.hpp"
#include "compiler/ops/nn/activation.hpp"

namespace ingot {
namespace {

Value affine(OnnxNode& node) {
  return node.attr("alpha", 1.0F) * float_input(node, 0) + node.attr("beta", 0.0F);
}

Value scale(OnnxNode& node) { return float_input(node, 0) * node.attr("scale", 1.0F); }

template <Value (*activation)(Value, float, float)>
Value parametric(OnnxNode& node) {
  return activation(float_input(node, 0), node.attr<float>("alpha"), node.attr<float>("beta"));
}

Value floats_attr(const OnnxNode& node, std::string_view name) {
  return node.graph().constant(vector_of(DType::float32, node.attr<std::vector<float>>(name)));
}

Value image_scaler(OnnxNode& node) {
  const Value y = scale(node);
  return node.has_attr("bias") ? y + along_axis(cast(y.dtype(), floats_attr(node, "bias")), y, 1) : y;
}

/// The border is left, top, right and bottom. With a `scale`, which is the result's height and width, only
/// the first two count.
Value crop(OnnxNode& node) {
  Value x = expect_rank(node.input(0), 4, "the input");
  const Ints border = axis_attr(node, "border", 4, 0);
  const bool has_size = !node.attr("scale", Ints{}).empty();
  for (const int64_t axis : {2, 3}) {
    const int64_t before = border[3 - axis];
    const Expr size =
        has_size ? axis_attr(node, "scale", 2, 0)[axis - 2] : x.dim(axis) - before - border[5 - axis];
    node.graph().require(size >= 0 && before + size <= x.dim(axis),
                         "axis {} has size {}, which is too small to crop", {axis, x.dim(axis)});
    x = slice(x, axis, before, size);
  }
  return x;
}

Value dynamic_slice(OnnxNode& node) {
  const Value x = node.input(0);
  const auto list = [&](size_t position) { return sizes_in(integer_input(node, position)); };
  const AxisList axes = node.has_input(3) ? AxisList(node.graph(), list(3), x.rank())
                                          : AxisList::leading(node.graph(), list(1).size(), x.rank());
  return strided_slice(x, axes.spread(list(1), 0), axes.spread(list(2), largest_size), Exprs(x.rank(), 1));
}

Shape shape_to_fill(const OnnxNode& node) {
  const bool holds_shape = node.flag("input_as_shape");
  const Shape shape = holds_shape         ? sizes_in(integer_input(node, 0))
                      : node.has_input(0) ? node.input(0).shape()
                                          : shape_of(node.attr("shape", Ints{}));
  return concatenated(shape, shape_of(node.attr("extra_shape", Ints{})));
}

Value constant_fill(OnnxNode& node) {
  const Expr value = cast(node.attr("dtype", DType::float32), node.attr("value", 0.0F));
  return compute(node.graph(), shape_to_fill(node), [&](const Exprs&) { return value; });
}

Value given_tensor_fill(OnnxNode& node) { return reshape(floats_attr(node, "values"), shape_to_fill(node)); }

constexpr auto operators = std::to_array<Operator>({
    {"Affine", affine},
    {"ConstantFill", constant_fill, Halves::keep},
    {"Crop", crop, Halves::keep},
    {"DynamicSlice", dynamic_slice, Halves::keep, moves_codes},
    {"GivenTensorFill", given_tensor_fill},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", parametric<parametric_softplus>},
    {"Scale", scale},
    {"ScaledTanh", parametric<scaled_tanh>},
});

}  // namespace

OperatorFamily retired_operators() { return {"Retired from ONNX", operators}; }

}  // namespace ingot
