// A transposed convolution, which multiplies no inserted zeros: a NaN or an infinity would pass through them.
//
// Input i reaches output i * stride + tap * dilation, before cropping. So the outputs with one remainder by
// the stride, a phase, come from a subset of the taps, applied with stride 1. If all phases have as many
// taps, they are the filters of one convolution, whose results are interleaved. With stride 2 and taps a b c
// d:
//
//   y[2q]     = c x[q - 1] + a x[q]
//   y[2q + 1] = d x[q - 1] + b x[q]
//
// Otherwise a pointwise convolution multiplies each pixel by every tap, and each output sums its share of
// those.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "compiler/frontends/onnx/operators/convolution.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/window.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"

namespace ingot {
namespace {

/// The window of the convolution that the node transposes, with `positions` as the size of the node's output.
Window spreading_window(const OnnxNode& node, const Shape& image, const Shape& kernel) {
  const size_t rank = image.size();
  const Ints strides = axis_attr(node, "strides", rank, 1);
  const Ints dilations = axis_attr(node, "dilations", rank, 1);
  const Ints extra = axis_attr(node, "output_padding", rank, 0);
  const AutoPad rule = auto_pad_of(node);
  const Ints pads = rule == AutoPad::none ? axis_attr(node, "pads", 2 * rank, 0) : Ints(2 * rank, 0);
  if (rule != AutoPad::none && node.attr("pads", pads) != pads) refuse_malformed("pads contradicts auto_pad");
  // Some exporters put the batch and the channels in front.
  const size_t stated_count = node.attr("output_shape", Ints{}).size();
  const Ints stated = axis_attr(node, "output_shape", stated_count == rank + 2 ? rank + 2 : rank, 0);

  Window window;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{kernel[i], strides[i], dilations[i], pads[i]};
    const Expr uncropped = (image[i] - 1) * axis.stride + axis.span() + extra[i];
    if (stated_count != 0 || rule == AutoPad::same_upper || rule == AutoPad::same_lower) {
      axis.positions = stated_count != 0 ? stated[stated.size() - rank + i] : image[i] * axis.stride;
      const Expr total = max(uncropped - axis.positions, 0);
      axis.pad_before = (rule == AutoPad::same_upper ? total : total + 1) / 2;
    } else {
      axis.positions = node.graph().dimension(uncropped - pads[i] - pads[rank + i]);
    }
    window.push_back(axis);
  }
  return window;
}

/// One axis of the convolution that computes the phases.
struct PhaseAxis {
  WindowAxis window;
  Expr skipped;  ///< leading positions that are cropped in every phase, and so not computed
};

PhaseAxis phase_axis(const WindowAxis& spread) {
  WindowAxis window{.size = spread.size / spread.stride, .dilation = spread.dilation};
  const Expr skipped = min(spread.pad_before / spread.stride, window.span() - 1);
  window.pad_before = window.span() - 1 - skipped;
  window.positions = ceil_div(spread.pad_before + spread.positions, spread.stride) - skipped;
  return {window, skipped};
}

bool has_even_phases(const WindowAxis& axis) {
  return axis.stride == 1 || (axis.dilation == 1 && axis.size % axis.stride == 0);
}

/// The phases' convolution multiplies the weights by the zeros around the input.
bool is_finite(const Tensor* weights) {
  return weights != nullptr &&
         std::ranges::all_of(std::views::iota(int64_t{0}, weights->size()),
                             [&](int64_t i) { return std::isfinite(weights->real_at(i)); });
}

/// The weights of a convolution whose filters are [group, parts..., filter]. `tap` gives the node's tap for a
/// part and a tap of that convolution.
Value regrouped(Value weights, const Shape& filters, const Shape& window,
                const std::function<Expr(size_t axis, Expr part, Expr tap)>& tap) {
  const Expr channels = weights.dim(0) / filters.front();
  return compute(weights.builder(), concatenated({element_count(filters), channels}, window),
                 [&](const Exprs& i) {
                   const Exprs filter = unflatten(i[0], filters);
                   Exprs source{filter.front() * channels + i[1], filter.back()};
                   for (size_t axis = 0; axis < window.size(); ++axis)
                     source.push_back(tap(axis, filter[axis + 1], i[axis + 2]));
                   return weights(source);
                 });
}

/// The number of the filter for one of the output's channels and these parts.
Expr filter_of(Expr channel, const Exprs& parts, const Shape& filters) {
  return flatten(concatenated(concatenated({channel / filters.back()}, parts), {channel % filters.back()}),
                 filters);
}

Value by_phases(Value x, Value weights, const Window& spread, int64_t groups, const Shape& shape) {
  Window window;
  Exprs skipped;
  Shape filters{groups};
  for (const WindowAxis& axis : spread) {
    const PhaseAxis phase = phase_axis(axis);
    window.push_back(phase.window);
    skipped.push_back(phase.skipped);
    filters.emplace_back(axis.stride);
  }
  filters.push_back(weights.dim(1));
  const auto reversed = [&](size_t axis, Expr phase, Expr tap) {
    return (window[axis].size - 1 - tap) * spread[axis].stride + phase;
  };
  const Value phases = conv(x, regrouped(weights, filters, sizes_of(window), reversed), window, groups);

  return compute(x.builder(), shape, [&](const Exprs& i) {
    Exprs phase;
    Exprs position;
    for (size_t axis = 0; axis < spread.size(); ++axis) {
      const Expr uncropped = i[axis + 2] + spread[axis].pad_before;
      phase.push_back(uncropped % spread[axis].stride);
      position.push_back(uncropped / spread[axis].stride - skipped[axis]);
    }
    return phases(concatenated({i[0], filter_of(i[1], phase, filters)}, position));
  });
}

Value by_taps(Value x, Value weights, const Window& spread, int64_t groups, const Shape& shape) {
  const Shape image = spatial_shape(x);
  const Shape filters = concatenated(concatenated({groups}, sizes_of(spread)), {weights.dim(1)});
  // Without dilation, only every stride-th tap can reach an output.
  const auto step = [](const WindowAxis& axis) { return axis.dilation == 1 ? axis.stride : 1; };
  Window pointwise;
  Shape candidates;
  for (size_t axis = 0; axis < spread.size(); ++axis) {
    pointwise.push_back({.positions = image[axis]});
    candidates.push_back(ceil_div(spread[axis].size, step(spread[axis])));
  }
  const auto own = [](size_t, Expr tap, Expr) { return tap; };
  const Value products = conv(x, regrouped(weights, filters, sizes_of(pointwise), own), pointwise, groups);

  return compute(x.builder(), shape, [&](const Exprs& i) {
    return reduce(Op::add, candidates, [&](const Exprs& candidate) {
      Exprs tap;
      Exprs pixel;
      Expr is_hit = true;
      for (size_t axis = 0; axis < spread.size(); ++axis) {
        const WindowAxis& along = spread[axis];
        const Expr uncropped = i[axis + 2] + along.pad_before;
        tap.push_back(candidate[axis] * step(along) + uncropped % step(along));
        const Expr distance = uncropped - tap.back() * along.dilation;
        pixel.push_back(distance / along.stride);
        is_hit = is_hit && tap.back() < along.size && (along.dilation == 1 || eq(distance % along.stride, 0));
      }
      return when(is_hit && is_within(pixel, image),
                  products(concatenated({i[0], filter_of(i[1], tap, filters)}, pixel)), 0);
    });
  });
}

}  // namespace

Value conv_transpose(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = as_real(node.input(0));
  const Value weights = expect_rank(as_real(node.input(1)), x.rank(), "the weights");
  const Window spread = spreading_window(node, spatial_shape(x), kernel_of(node, weights));
  const int64_t groups = count_attr(node, "group", 1);
  const Expr channels =
      graph.require_equal(x.dim(1), weights.dim(0), "the channels of the input and of the weights");
  graph.require(eq(channels % groups, 0), "{} channels do not divide into {} groups", {channels, groups});

  const Shape shape = concatenated({x.dim(0), groups * weights.dim(1)}, positions_of(spread));
  const bool has_phases = std::ranges::all_of(spread, has_even_phases) && is_finite(node.input(1).constant());
  const Value y = (has_phases ? by_phases : by_taps)(x, weights, spread, groups, shape);
  return cast(node.input(0).dtype(), node.has_input(2) ? y + along_axis(as_real(node.input(2)), y, 1) : y);
}

}  // namespace ingot
