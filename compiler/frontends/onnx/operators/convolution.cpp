#include "compiler/frontends/onnx/operators/convolution.hpp"

#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/interpolation.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/window.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Value convolution(OnnxNode& node) {
  return plus_bias(convolve(node, as_real(node.input(0)), node.input(1)), node, 2, 1);
}

/// What each tap sees becomes a channel of its own, which leaves a pointwise convolution.
Value deformable_convolution(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = as_real(node.input(0));
  const Value weights = node.input(1);
  const Shape kernel = kernel_of(node, weights);
  const Window window = slide_window(node, spatial_shape(x), kernel).window;
  const int64_t rank = std::ssize(window);
  const Expr taps = element_count(kernel);
  const int64_t offset_groups = count_attr(node, "offset_group", 1);
  graph.require(eq(x.dim(1) % offset_groups, 0), "{} channels do not divide into {} groups",
                {x.dim(1), offset_groups});
  const auto maps = [&](Expr count) { return concatenated({x.dim(0), count}, positions_of(window)); };
  const auto map_input = [&](size_t position, Expr count, const std::string& what) {
    return cast(x.dtype(), require_shape(as_real(node.input(position)), maps(count), what));
  };
  const Value offsets = map_input(2, offset_groups * taps * rank, "the offsets");
  const Value mask = node.has_input(4) ? map_input(4, offset_groups * taps, "the mask") : Value();

  const Value samples = compute(graph, maps(x.dim(1) * taps), [&](const Exprs& i) {
    const auto at = [&](Expr map) { return concatenated({i[0], map}, part_of(i, 2)); };
    const Expr channel = i[1] / taps;
    const Expr map = channel / (x.dim(1) / offset_groups) * taps + i[1] % taps;
    const Exprs tap = unflatten(i[1] % taps, kernel);
    Exprs point;
    for (int64_t axis = 0; axis < rank; ++axis) {
      point.push_back(cast(x.dtype(), window[axis].source(i[axis + 2], tap[axis])) +
                      offsets(at(map * rank + axis)));
    }
    const Expr sample = interpolate(linear_filter(), point, [&](const Exprs& pixel) {
      return element_or_zero(x, concatenated({i[0], channel}, pixel));
    });
    return mask.defined() ? sample * mask(at(map)) : sample;
  });
  Window pointwise;
  for (const WindowAxis& axis : window) pointwise.push_back({.positions = axis.positions});
  const Value flat = reshape(weights, concatenated({weights.dim(0), weights.dim(1) * taps}, Shape(rank, 1)));
  return plus_bias(conv(samples, flat, pointwise, count_attr(node, "group", 1)), node, 3, 1);
}

Value columns_to_image(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value columns = expect_rank(node.input(0), 3, "the input");
  const Shape image = sizes_in(node.input(1));
  const Shape block = sizes_in(node.input(2));
  const Window window = slide_window(node, image, block).window;
  const Shape blocks = positions_of(window);
  const Expr taps = graph.dimension(element_count(block));
  graph.require(eq(columns.dim(1) % taps, 0), "{} rows do not divide into blocks of {}",
                {columns.dim(1), taps});
  graph.require_equal(columns.dim(2), element_count(blocks), "the numbers of columns and of blocks");
  const Op combiner = columns.dtype() == DType::boolean ? Op::max : Op::add;

  return compute(graph, concatenated({columns.dim(0), columns.dim(1) / taps}, image), [&](const Exprs& i) {
    return reduce(combiner, block, [&](const Exprs& tap) {
      Exprs position;
      Expr is_hit = true;
      for (size_t axis = 0; axis < window.size(); ++axis) {
        const Expr distance = i[axis + 2] - window[axis].source(0, tap[axis]);
        position.push_back(distance / window[axis].stride);
        is_hit = is_hit && eq(distance % window[axis].stride, 0);
      }
      return when(is_hit && is_within(position, blocks),
                  columns(i[0], i[1] * taps + flatten(tap, block), flatten(position, blocks)),
                  cast(columns.dtype(), 0));
    });
  });
}

Values causal_convolution(OnnxNode& node) {
  const Value x = expect_rank(as_real(node.input(0)), 3, "the input");
  const Value weights = require_shape(node.input(1), {x.dim(1), 1, any_size}, "the weights");
  const auto channels = x.dim(1).as_integer() ? x.dim(1).as_integer() : weights.dim(0).as_integer();
  if (!channels) throw Error("the number of channels must be fixed", "fix it with --input-shapes or --dim");
  node.graph().require(weights.dim(2) >= 1, "the kernel is empty");
  const WindowAxis axis{
      .size = weights.dim(2), .dilation = count_attr(node, "dilation", 1), .positions = x.dim(2)};
  const Shape state{x.dim(0), x.dim(1), node.graph().dimension(axis.span() - 1)};
  const Value past = node.has_input(3)
                         ? require_shape(node.input(3), state, "past_state")
                         : compute(node.graph(), state, [&](const Exprs&) { return cast(x.dtype(), 0); });
  const Value history = concat({past, x}, 2);
  const Value y = plus_bias(conv(history, weights, {axis}, *channels), node, 2, 1);
  const bool is_gated = choice_index(node, "activation", {"none", "silu", "swish"}) != 0;
  return {is_gated ? y * sigmoid(y) : y, slice(history, 2, x.dim(2), state[2])};
}

constexpr auto operators = std::to_array<Operator>({
    {"CausalConvWithState", causal_convolution},
    {"Col2Im", columns_to_image},
    {"Conv", convolution},
    {"ConvTranspose", conv_transpose, Halves::keep},
    {"DeformConv", deformable_convolution},
});

}  // namespace

Window convolution_window(const OnnxNode& node, Value x, Value weights) {
  return slide_window(node, spatial_shape(x), kernel_of(node, weights)).window;
}

Value convolve(const OnnxNode& node, Value x, Value weights) {
  return conv(x, weights, convolution_window(node, x, weights), count_attr(node, "group", 1));
}

OperatorFamily convolution_operators() { return {"Convolution", operators}; }

}  // namespace ingot
