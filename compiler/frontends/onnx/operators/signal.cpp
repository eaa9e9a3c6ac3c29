#include "compiler/ops/core/signal.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"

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

Value dft(OnnxNode& node) {
  const Value x = signal_of(node);
  const Expr axis = node.opset() < 20   ? node.attr("axis", 1)
                    : node.has_input(2) ? size_input(node, 2, "axis")
                                        : -2;
  const Expr length = node.has_input(1) ? positive_input(node, 1, "dft_length") : Expr();
  return dft(x, {axis, length, node.flag("inverse"), node.flag("onesided")});
}

Value stft(OnnxNode& node) {
  // PyTorch leaves out the last axis of a real signal.
  const Value x = node.input(0).rank() == 2 ? unsqueeze(as_real(node.input(0)), {2})
                                            : expect_rank(signal_of(node), 3, "the signal");
  const Expr step = positive_input(node, 1, "frame_step");
  Expr length = node.has_input(3) ? positive_input(node, 3, "frame_length") : x.dim(1);
  if (node.has_input(2)) {
    length = require_shape(node.input(2), {node.has_input(3) ? length : any_size}, "the window").dim(0);
  }
  return stft(x, step, length, node.find_input(2), node.flag("onesided", true));
}

Value window_of(const OnnxNode& node, double a, double b, double c) {
  const Expr size = size_input(node, 0, "the size");
  return cosine_window(node.graph(), node.attr("output_datatype", DType::float32), size,
                       node.flag("periodic", true) ? size : size - 1, a, b, c);
}

Value hann_window(OnnxNode& node) { return window_of(node, 0.5, 0.5, 0); }

Value blackman_window(OnnxNode& node) { return window_of(node, 0.42, 0.5, 0.08); }

Value hamming_window(OnnxNode& node) {
  if (node.opset() < 29) return window_of(node, 25.0 / 46, 21.0 / 46, 0);
  return window_of(node, node.attr("alpha", 0.54F), node.attr("beta", 0.46F), 0);
}

Value mel_weight_matrix(OnnxNode& node) {
  const Expr bands = node.graph().dimension(size_input(node, 0, "num_mel_bins"));
  const Expr length = positive_input(node, 1, "dft_length");
  const Expr rate = positive_input(node, 2, "sample_rate");
  return mel_weights(node.attr("output_datatype", DType::float32), bands, length, rate,
                     single(node.input(3), "a frequency"), single(node.input(4), "a frequency"));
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
