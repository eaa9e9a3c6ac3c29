#include "compiler/frontends/onnx/operators/pooling.hpp"

#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/regions.hpp"
#include "compiler/frontends/onnx/operators/window.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

Exprs reversed(const Exprs& exprs) { return {exprs.rbegin(), exprs.rend()}; }

PaddedWindow pooling_window(const OnnxNode& node, Value x) {
  const size_t rank = node.attr<Ints>("kernel_shape").size();
  return slide_window(node, spatial_shape(x), shape_of(axis_attr(node, "kernel_shape", rank, 1)),
                      node.flag("ceil_mode"));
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

/// Where in the flattened `x` each window's first maximum lies.
Value positions_of_maxima(Value x, Value maxima, const Window& window, bool is_column_major) {
  const Shape image = spatial_shape(x);
  const Expr area = element_count(image);
  return compute(x.builder(), maxima.shape(), [&](const Exprs& i) {
    const Expr none = cast(DType::int64, area - 1);
    const Expr first = reduce(Op::min, sizes_of(window), [&](const Exprs& tap) {
      Exprs source = part_of(i, 0, 2);
      for (size_t axis = 0; axis < window.size(); ++axis) {
        source.push_back(window[axis].source(i[axis + 2], tap[axis]));
      }
      const Expr is_maximum =
          when(is_within(source, x.shape()), eq(x(source), maxima(i)) || ne(x(source), x(source)), false);
      return select(is_maximum, cast(DType::int64, flatten(part_of(source, 2), image)), none);
    });
    Expr offset = cast(DType::index, first);
    if (is_column_major) offset = flatten(reversed(unflatten(offset, image)), reversed(image));
    return cast(DType::int64, (i[0] * x.dim(1) + i[1]) * area + offset);
  });
}

Values max_pool(OnnxNode& node) {
  const Value x = node.input(0);
  const Window window = pooling_window(node, x).window;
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

Value max_unpool(OnnxNode& node) {
  const Value x = node.input(0);
  const Value positions = require_shape(integers(node.input(1), "the indices"), x.shape(), "the indices");
  return routine(node.graph(), {{x.dtype(), unpooled_shape(node)}}, [&](Code& code, const Results& results) {
    const Buffer& y = results[0].buffer;
    code.loop("i", y.extent, [&](Expr i) { code.store(y[i], cast(x.dtype(), 0)); });
    code.loops("i", x.shape(), [&](const Exprs& i) {
      const Expr position = code.let("position", cast(DType::index, positions(i)));
      const Expr is_valid = position >= 0 && position < y.extent;
      code.require(is_valid, "an index is out of range");
      code.branch(is_valid, [&] { code.store(y[position], x(i)); });
    });
  })[0];
}

/// The p-norm of the elements that `add_up` brings together.
Value p_norm(const OnnxNode& node, const std::function<Value(Value)>& add_up) {
  const Value x = as_real(node.input(0));
  const int64_t p = count_attr(node, "p", 2);
  if (p == 1) return add_up(abs(x));
  if (p == 2) return sqrt(add_up(x * x));
  return elementwise(Op::pow, {add_up(elementwise(Op::pow, {abs(x), p})), 1 / static_cast<double>(p)});
}

Value lp_pool(OnnxNode& node) {
  return p_norm(node,
                [&](Value powers) { return pool(Op::add, powers, pooling_window(node, powers).window); });
}

Value global_lp_pool(OnnxNode& node) {
  return p_norm(node, [](Value powers) { return reduce(Op::add, powers, axes_from(powers, 2)); });
}

Value global_max_pool(OnnxNode& node) { return reduce(Op::max, node.input(0), axes_from(node.input(0), 2)); }

/// How many taps of the window at `position` lie from `low` up to `high`.
Expr taps_between(const WindowAxis& axis, Expr position, Expr low, Expr high) {
  const auto taps_below = [&](Expr limit) {
    return clamp(ceil_div(limit - axis.source(position, 0), axis.dilation), 0, axis.size);
  };
  return taps_below(high) - taps_below(low);
}

Value average_pool(OnnxNode& node) { return window_averages(node, as_real(node.input(0))); }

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

Value window_averages(const OnnxNode& node, Value x, Overhang overhang) {
  const PaddedWindow padded = pooling_window(node, x);
  const Window& window = padded.window;
  const bool counts_padding = node.flag("count_include_pad");
  const auto is_always_whole = [&](size_t axis) {
    if (counts_padding && overhang == Overhang::counted) return true;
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

OperatorFamily pooling_operators() { return {"Pooling", operators}; }

}  // namespace ingot
