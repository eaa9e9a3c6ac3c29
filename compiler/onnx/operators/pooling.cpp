#include <array>

#include "compiler/onnx/operator.hpp"
#include "compiler/onnx/operators/layer.hpp"
#include "compiler/onnx/operators/window.hpp"
#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/linear.hpp"
#include "compiler/ops/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

PaddedWindow pooling_window(const OnnxNode& node, Value x) {
  const size_t rank = node.attr<Ints>("kernel_shape").size();
  return slide_window(node, spatial_shape(x), shape_of(axis_attr(node, "kernel_shape", rank, 1)));
}

/// The elements under each window, combined. The padding takes no part.
Value pool(Op combiner, Value x, const Window& window) {
  const Shape shape = concatenated(part_of(x.shape(), 0, 2), positions_of(window));
  return compute(x.builder(), shape, [&](const Exprs& i) {
    return reduce(combiner, sizes_of(window), [&](const Exprs& tap) {
      return window_element(x, part_of(i, 0, 2), window, part_of(i, 2), tap,
                            identity_of(combiner, x.dtype()));
    });
  });
}

Value max_pool(OnnxNode& node) {
  const Value x = node.input(0);
  return pool(Op::max, x, pooling_window(node, x).window);
}

/// How many taps of the window at `position` lie from `low` up to `high`.
Expr taps_between(const WindowAxis& axis, Expr position, Expr low, Expr high) {
  const auto taps_below = [&](Expr limit) {
    return clamp(ceil_div(limit - axis.source(position, 0), axis.dilation), 0, axis.size);
  };
  return taps_below(high) - taps_below(low);
}

Value average_pool(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const PaddedWindow padded = pooling_window(node, x);
  const Window& window = padded.window;
  const bool counts_padding = node.flag("count_include_pad");
  const auto is_always_whole = [&](size_t axis) {
    const bool is_padded = window[axis].pad_before != 0 || padded.pads_after[axis] != 0;
    return !node.flag("ceil_mode") && (counts_padding || !is_padded);
  };
  Shape varying = positions_of(window);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    if (is_always_whole(axis)) varying[axis] = 1;
  }
  const Value counts = compute(node.graph(), varying, [&](const Exprs& i) {
    Expr count = 1;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const Expr low = counts_padding ? -window[axis].pad_before : 0;
      const Expr high = x.shape()[axis + 2] + (counts_padding ? padded.pads_after[axis] : 0);
      count = count *
              (is_always_whole(axis) ? window[axis].size : taps_between(window[axis], i[axis], low, high));
    }
    return cast(x.dtype(), max(count, 1));
  });
  return pool(Op::add, x, window) / counts;
}

Value global_average_pool(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  return mean(x, axes_from(x, 2));
}

constexpr auto operators = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"GlobalAveragePool", global_average_pool},
    {"MaxPool", max_pool},
});

}  // namespace

OperatorFamily pooling_operators() { return {"Pooling", operators}; }

}  // namespace ingot
