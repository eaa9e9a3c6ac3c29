// A transposed convolution, as an ordinary one that multiplies no inserted zeros.
//
// Input i reaches output i * stride + tap * dilation, before cropping. So the outputs with one remainder by
// the stride, a phase, come from a subset of the taps, applied with stride 1. Each phase gets filters of its
// own, and the results are interleaved. With stride 2 and taps a b c d:
//
//   y[2q]     = c x[q - 1] + a x[q]
//   y[2q + 1] = d x[q - 1] + b x[q]
#include "compiler/onnx/operators/convolution.hpp"
#include "compiler/onnx/operators/layer.hpp"
#include "compiler/onnx/operators/window.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/linear.hpp"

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
  WindowAxis window =
      spread.stride == 1 ? spread : WindowAxis{.size = ceil_div(spread.span(), spread.stride)};
  const Expr skipped = min(spread.pad_before / spread.stride, window.span() - 1);
  window.pad_before = window.span() - 1 - skipped;
  window.positions = ceil_div(spread.pad_before + spread.positions, spread.stride) - skipped;
  return {window, skipped};
}

}  // namespace

Value conv_transpose(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = as_real(node.input(0));
  const Value weights = expect_rank(node.input(1), x.rank(), "the weights");
  const Window spread = spreading_window(node, spatial_shape(x), kernel_of(node, weights));
  const int64_t groups = count_attr(node, "group", 1);
  const Expr channels =
      graph.require_equal(x.dim(1), weights.dim(0), "the channels of the input and of the weights");
  graph.require(eq(channels % groups, 0), "{} channels do not divide into {} groups", {channels, groups});

  Window window;
  Exprs skipped;
  Shape filters{groups};  // [group, phase..., filter]
  for (const WindowAxis& axis : spread) {
    const PhaseAxis phase = phase_axis(axis);
    window.push_back(phase.window);
    skipped.push_back(phase.skipped);
    filters.emplace_back(axis.stride);
  }
  filters.push_back(weights.dim(1));

  const Shape shape = concatenated({element_count(filters), channels / groups}, sizes_of(window));
  const Value phase_weights = compute(graph, shape, [&](const Exprs& i) {
    const Exprs filter = unflatten(i[0], filters);
    Exprs source{filter.front() * (channels / groups) + i[1], filter.back()};
    Expr is_tap = true;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const Expr behind = (window[axis].size - 1 - i[axis + 2]) * window[axis].dilation;
      const Expr reach = behind * spread[axis].stride + filter[axis + 1];
      source.push_back(reach / spread[axis].dilation);
      is_tap = is_tap && eq(reach % spread[axis].dilation, 0) && reach < spread[axis].span();
    }
    return when(is_tap, weights(source), 0);
  });
  const Value phases = conv(x, phase_weights, window, groups);

  const Value y = compute(graph, concatenated({x.dim(0), groups * weights.dim(1)}, positions_of(spread)),
                          [&](const Exprs& i) {
                            Exprs filter{i[1] / weights.dim(1)};
                            Exprs position;
                            for (size_t axis = 0; axis < spread.size(); ++axis) {
                              const Expr uncropped = i[axis + 2] + spread[axis].pad_before;
                              filter.push_back(uncropped % spread[axis].stride);
                              position.push_back(uncropped / spread[axis].stride - skipped[axis]);
                            }
                            filter.push_back(i[1] % weights.dim(1));
                            return phases(concatenated({i[0], flatten(filter, filters)}, position));
                          });
  return plus_bias(y, node, 2, 1);
}

}  // namespace ingot
