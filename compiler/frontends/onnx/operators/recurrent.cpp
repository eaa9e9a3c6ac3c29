#include <algorithm>
#include <cctype>

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ops/nn/activation.hpp"
#include "compiler/ops/nn/recurrent.hpp"

namespace ingot {
namespace {

enum Input : uint8_t {
  sequence,
  input_weights,
  recurrent_weights,
  biases,
  lengths,
  first_state,
  peepholes = 7
};

enum class Direction : uint8_t { forward, reverse, both };

struct Activation {
  std::string_view name;
  Value (*formula)(Value x, float alpha, float beta);
  int parameters = 0;
  float alpha = 1;
  float beta = 0;

  Value operator()(Value x) const { return formula(x, alpha, beta); }
};

constexpr auto known_activations = std::to_array<Activation>({
    {"relu", [](Value x, float, float) { return max(x, 0); }},
    {"tanh", [](Value x, float, float) { return tanh(x); }},
    {"sigmoid", [](Value x, float, float) { return sigmoid(x); }},
    {"softsign", [](Value x, float, float) { return softsign(x); }},
    {"softplus", [](Value x, float, float) { return softplus(x); }},
    {"leakyrelu", [](Value x, float a, float) { return leaky_relu(x, a); }, 1, 0.01F},
    {"thresholdedrelu", [](Value x, float a, float) { return where(x < a, 0, x); }, 1},
    {"elu", [](Value x, float a, float) { return elu(x, a); }, 1},
    {"affine", [](Value x, float a, float b) { return a * x + b; }, 2},
    {"scaledtanh", scaled_tanh, 2, 1, 1},
    {"hardsigmoid", hard_sigmoid, 2, 0.2F, 0.5F},
});

using Names = std::vector<std::string>;

/// Each function takes the next alpha and beta only if it has a use for them.
std::vector<Activation> activations_of(const OnnxNode& node, const Names& defaults, int64_t directions) {
  const size_t count = directions * defaults.size();
  Names names = node.attr("activations", Names{});
  if (names.empty()) {
    for (size_t i = 0; i < count; ++i) names.push_back(defaults[i % defaults.size()]);
  }
  // RNN's default is a list of two, which exporters also write out for one direction.
  if (names.size() != count && (count != 1 || names.size() != 2)) {
    refuse("it has {} where {} are needed", counted(names.size(), "activation"), count);
  }

  const auto alphas = node.attr<std::vector<float>>("activation_alpha", {});
  const auto betas = node.attr<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    std::string lower = name;
    std::ranges::transform(name, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const auto* known = std::ranges::find(known_activations, lower, &Activation::name);
    if (known == known_activations.end()) refuse("there is no activation {}", in_quotes(name));
    Activation& activation = activations.emplace_back(*known);
    if (known->parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known->parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

/// The part of an input that belongs to one direction, which has `shape`. The directions lie along `axis`.
Value part_for(const OnnxNode& node, size_t position, int64_t direction, int64_t directions,
               const Shape& shape, int64_t axis = 0) {
  const Value x = node.input(position);
  Shape whole = shape;
  whole.insert(whole.begin() + axis, directions);
  if (x.shape().size() != whole.size()) {
    refuse("input {} has shape [{}] where [{}] is needed", position, to_text(x.shape()), to_text(whole));
  }
  for (int64_t k = 0; k < x.rank(); ++k) {
    node.graph().require(eq(x.dim(k), whole[k]), "input {} has size {} on axis {} where {} is needed",
                         {position, x.dim(k), k, whole[k]});
  }
  return reshape(slice(reshape(x, whole), axis, direction, 1), shape);
}

Direction direction_of(const OnnxNode& node) {
  if (node.opset() < 3 && node.attr("direction", "") == "foward")
    return Direction::forward;  // GRU-1's default
  return choice_attr<Direction>(node, "direction", {"forward", "reverse", "bidirectional"});
}

/// All hidden states, and then each of the last states.
Values recurrent_layer(const OnnxNode& node, Cell cell, int64_t gates, const Names& default_activations,
                       bool is_quantized = false) {
  if (node.opset() < 7) node.ignore<int64_t>("output_sequence");  // the node's outputs tell
  const Direction way = direction_of(node);
  const int64_t directions = way == Direction::both ? 2 : 1;
  const int64_t batch_first = node.flag("layout") ? 1 : 0;
  const std::vector<Activation> activations = activations_of(node, default_activations, directions);
  Value x = node.input(sequence);
  if (x.rank() != 3) refuse("the input has rank {} where 3 is needed", x.rank());
  if (!is_float(x.dtype())) refuse("the input is {} where floats are needed", name_of(x.dtype()));
  x = move_axis(x, batch_first, 0);
  const auto stated = node.find_attr<int64_t>("hidden_size");
  if (stated && (*stated < 0 || *stated > INT32_MAX)) refuse("the hidden size is {}", *stated);
  const Expr hidden = stated ? Expr(*stated) : node.input(recurrent_weights).dim(-1);
  const Expr width = gates * hidden;
  const size_t states = cell >= Cell::lstm ? 2 : 1;

  std::vector<Round> passes;
  auto activation = activations.begin();
  for (int64_t direction = 0; direction < directions; ++direction) {
    const auto part = [&](size_t position, const Shape& shape, int64_t axis = 0) {
      return part_for(node, position, direction, directions, shape, axis);
    };
    const auto weights = [&](size_t position, Expr depth, size_t scale) -> RecurrentWeights {
      if (!is_quantized) return {swap_axes(part(position, {width, depth}), 0, 1)};
      const Shape shape = node.input(scale).rank() == 1 ? Shape{} : Shape{width};
      expect_type(node.input(scale + 1), node.input(position).dtype(), "a zero point");
      return {part(position, {depth, width}), part(scale, shape), part(scale + 1, shape)};
    };
    RecurrentLayer layer{.cell = cell,
                         .recurrent = weights(recurrent_weights, hidden, 10),
                         .clip = node.find_attr<float>("clip"),
                         .is_reversed = direction == 1 || way == Direction::reverse,
                         .keeps_all_steps = node.has_output(0)};
    layer.input = weights(input_weights, x.dim(2), 8);
    while (layer.activations.size() < default_activations.size())
      layer.activations.emplace_back(*activation++);
    if (node.has_input(biases)) layer.biases = part(biases, {2 * width});
    if (states > 1 && node.has_input(peepholes)) layer.peepholes = part(peepholes, {3 * hidden});
    if (node.has_input(lengths)) {
      layer.lengths = require_shape(integers(node.input(lengths), "the sequence lengths"), {x.dim(1)},
                                    "the sequence lengths");
    }
    for (size_t state = first_state; state < first_state + states; ++state) {
      layer.initial.push_back(node.has_input(state) ? part(state, {x.dim(1), hidden}, batch_first) : Value());
    }
    passes.push_back(recur(x, layer));
  }

  const auto side_by_side = [&](Values Round::* results, size_t index, int64_t axis) {
    Values parts;
    for (const Round& pass : passes) parts.push_back(unsqueeze((pass.*results)[index], {axis}));
    return concat(parts, axis);
  };
  Values outputs(1);
  if (node.has_output(0))
    outputs[0] = move_axis(side_by_side(&Round::scanned, 0, 1), 2, batch_first != 0 ? 0 : 2);
  for (size_t state = 0; state < states; ++state)
    outputs.push_back(side_by_side(&Round::carried, state, batch_first));
  return outputs;
}

Values rnn(OnnxNode& node) { return recurrent_layer(node, Cell::rnn, 1, {"Tanh"}); }

Values gru(OnnxNode& node) {
  const Cell cell = node.attr("linear_before_reset", 0) != 0 ? Cell::gru_resetting_late : Cell::gru;
  return recurrent_layer(node, cell, 3, {"Sigmoid", "Tanh"});
}

template <bool IsQuantized>
Values lstm(OnnxNode& node) {
  const Cell cell = node.flag("input_forget") ? Cell::coupled_lstm : Cell::lstm;
  return recurrent_layer(node, cell, 4, {"Sigmoid", "Tanh", "Tanh"}, IsQuantized);
}

constexpr auto operators = std::to_array<Operator>({
    {"GRU", gru},
    {"LSTM", lstm<false>},
    {"RNN", rnn},
    {"com.microsoft.DynamicQuantizeLSTM", lstm<true>},
});

}  // namespace

OperatorFamily recurrent_operators() { return {"Recurrent layers", operators}; }

}  // namespace ingot
