#include <array>
#include <numbers>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/fourier.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Expr size_input(const OnnxNode& node, size_t position, std::string_view what) {
  return node.graph().size_at(single(node.input(position), what), 0);
}

Expr positive_input(const OnnxNode& node, size_t position, std::string_view what) {
  const Expr size = size_input(node, position, what);
  node.graph().require(size >= 1, fmt::format("{} is {{}}, but must be positive", what), {size});
  return max(size, 1);
}

/// The first input, whose last axis holds real parts and perhaps imaginary ones.
Value signal_of(const OnnxNode& node) {
  const Value x = as_real(node.input(0));
  if (x.rank() < 2) refuse("the signal has rank {}, but needs 2 or more", x.rank());
  node.graph().require(eq(x.dim(-1), 1) || eq(x.dim(-1), 2),
                       "the signal's last axis has size {}, but must have 1 or 2", {x.dim(-1)});
  return x;
}

/// The real signals of `length` whose spectra begin with `half`, which is [..., bins, 2], times `length`.
Value real_inverse(Value half, Expr length) {
  const Expr bins = min(half.dim(-2), length / 2 + 1);
  const Shape shape = concatenated(part_of(half.shape(), 0, half.rank() - 2), {length, 2});
  const Value spectra = compute(half.builder(), shape, [&](Exprs i) {
    Expr& bin = i.end()[-2];
    const Expr is_conjugate = 2 * bin > length && eq(i.back(), 1);
    bin = min(bin, length - bin);
    return when(bin < bins, select(is_conjugate, -half(i), half(i)), 0);
  });
  return slice(fourier_transform(spectra, length, length, Direction::inverse), -1, 0, 1);
}

/// The axis may be known only at run time, so the signal is seen as [before, axis, after, parts].
Value dft(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = signal_of(node);
  const Expr given = node.opset() < 20   ? node.attr("axis", 1)
                     : node.has_input(2) ? size_input(node, 2, "axis")
                                         : -2;
  const Expr axis = select(given < 0, given + x.rank(), given);
  graph.require(axis >= 0 && axis < x.rank() - 1, "axis {} is not a signal's axis in a tensor of rank {}",
                {given, x.rank()});
  Shape view{1, 1, 1, x.dim(-1)};
  for (int64_t i = 0; i < x.rank() - 1; ++i) {
    view[0] = view[0] * select(i < axis, x.dim(i), 1);
    view[1] = view[1] * select(eq(i, axis), x.dim(i), 1);
    view[2] = view[2] * select(i > axis, x.dim(i), 1);
  }
  const Value signals = swap_axes(reshape(x, view), 1, 2);

  const bool is_inverse = node.flag("inverse");
  const bool is_onesided = node.flag("onesided");
  if (is_onesided) {
    graph.require_equal(x.dim(-1), is_inverse ? 2 : 1,
                        "the parts of the signal and of a one-sided transform's input");
  }
  const Expr natural_length = is_inverse && is_onesided ? 2 * (view[1] - 1) : view[1];
  const Expr length =
      node.has_input(1) ? positive_input(node, 1, "dft_length") : graph.dimension(natural_length);
  const Value y = is_inverse && is_onesided
                      ? real_inverse(signals, length)
                      : fourier_transform(signals, length, is_onesided ? length / 2 + 1 : length,
                                          is_inverse ? Direction::inverse : Direction::forward);
  Shape shape = x.shape();
  for (int64_t i = 0; i < x.rank() - 1; ++i) shape[i] = select(eq(i, axis), y.dim(2), shape[i]);
  shape.back() = y.dim(3);
  return reshape(swap_axes(is_inverse ? y / length : y, 1, 2), shape);
}

Value stft(OnnxNode& node) {
  Builder& graph = node.graph();
  // PyTorch leaves out the last axis of a real signal.
  const Value x = node.input(0).rank() == 2 ? unsqueeze(as_real(node.input(0)), {2})
                                            : expect_rank(signal_of(node), 3, "the signal");
  const Expr step = positive_input(node, 1, "frame_step");
  Expr length = node.has_input(3) ? positive_input(node, 3, "frame_length") : x.dim(1);
  if (node.has_input(2)) {
    length = require_shape(node.input(2), {node.has_input(3) ? length : any_size}, "the window").dim(0);
  }
  graph.require(length <= x.dim(1), "a frame of {} is longer than the signal of {}", {length, x.dim(1)});

  const Shape shape{x.dim(0), (x.dim(1) - length) / step + 1, length, x.dim(2)};
  Value frames = compute(graph, shape, [&](const Exprs& i) { return x(i[0], i[1] * step + i[2], i[3]); });
  if (node.has_input(2)) frames = frames * unsqueeze(node.input(2), {1});
  return fourier_transform(frames, length, node.flag("onesided", true) ? length / 2 + 1 : length,
                           Direction::forward);
}

/// a - b cos(angle) + c cos(2 angle), as the angle goes once round.
Value cosine_window(const OnnxNode& node, double a, double b, double c) {
  const Expr size = size_input(node, 0, "the size");
  const Expr period = cast(DType::float64, node.flag("periodic", true) ? size : size - 1);
  return compute(node.graph(), {size}, [&](const Exprs& i) {
    const Expr angle = 2 * std::numbers::pi * cast(DType::float64, i[0]) / period;
    return cast(node.attr("output_datatype", DType::float32),
                a - b * make(Op::cos, {angle}) + c * make(Op::cos, {2 * angle}));
  });
}

Value hann_window(OnnxNode& node) { return cosine_window(node, 0.5, 0.5, 0); }

Value blackman_window(OnnxNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); }

Value hamming_window(OnnxNode& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.attr("alpha", 0.54F), node.attr("beta", 0.46F), 0);
}

/// Band k is a triangle over the bins from edge k to edge k + 2.
Value mel_weight_matrix(OnnxNode& node) {
  const auto real = [](Expr value) { return cast(DType::float64, value); };
  const Expr bands = node.graph().dimension(size_input(node, 0, "num_mel_bins"));
  const Expr length = positive_input(node, 1, "dft_length");
  const Expr rate = positive_input(node, 2, "sample_rate");
  // The mel scale's constant factor cancels out.
  constexpr double knee_hertz = 700;
  const auto pitch = [&](size_t position) {
    return log(1 + real(single(node.input(position), "a frequency")()) / knee_hertz);
  };
  const Expr lowest = pitch(3);
  const Expr step = (pitch(4) - lowest) / real(bands + 2);
  const Value edges = compute(node.graph(), {bands + 2}, [&](const Exprs& i) {
    const Expr hertz = knee_hertz * (exp(lowest + real(i[0]) * step) - 1);
    return floor(real(length + 1) * hertz / real(rate));
  });
  return compute(node.graph(), {length / 2 + 1, bands}, [&](const Exprs& i) {
    const Expr bin = real(i[0]);
    const Expr peak = edges(i[1] + 1);
    const Expr foot = select(bin < peak, edges(i[1]), edges(i[1] + 2));
    const Expr height = select(eq(bin, peak), 1, max(1 - abs(bin - peak) / abs(foot - peak), 0));
    return cast(node.attr("output_datatype", DType::float32), height);
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"BlackmanWindow", blackman_window},
    {"DFT", dft},
    {"HammingWindow", hamming_window},
    {"HannWindow", hann_window},
    {"MelWeightMatrix", mel_weight_matrix, Halves::keep},
    {"STFT", stft},
});

}  // namespace

OperatorFamily signal_operators() { return {"Signals", operators}; }

}  // namespace ingot
