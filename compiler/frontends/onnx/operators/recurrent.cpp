// RNN, GRU and LSTM. The inputs of all steps go through one matrix product before the loop, with the biases.
// That leaves a step its product with the recurrent weights, and element-wise work.
#include <algorithm>
#include <array>
#include <cctype>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ops/core/control_flow.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/quantized.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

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
  Expr (*formula)(Expr x, float alpha, float beta);
  int parameters = 0;
  float alpha = 1;
  float beta = 0;

  Expr operator()(Expr x) const { return formula(x, alpha, beta); }
};

constexpr auto known_activations = std::to_array<Activation>({
    {"relu", [](Expr x, float, float) { return max(x, 0); }},
    {"tanh", [](Expr x, float, float) { return tanh(x); }},
    {"sigmoid", [](Expr x, float, float) { return 1 / (1 + exp(-x)); }},
    {"softsign", [](Expr x, float, float) { return x / (1 + abs(x)); }},
    {"softplus", [](Expr x, float, float) { return max(x, 0) + make(Op::log1p, {exp(-abs(x))}); }},
    {"leakyrelu", [](Expr x, float a, float) { return select(x < 0, a * x, x); }, 1, 0.01F},
    {"thresholdedrelu", [](Expr x, float a, float) { return select(x < a, 0, x); }, 1},
    {"elu", [](Expr x, float a, float) { return select(x < 0, a * make(Op::expm1, {x}), x); }, 1},
    {"affine", [](Expr x, float a, float b) { return a * x + b; }, 2},
    {"scaledtanh", [](Expr x, float a, float b) { return a * tanh(b * x); }, 2, 1, 1},
    {"hardsigmoid", [](Expr x, float a, float b) { return clamp(a * x + b, 0, 1); }, 2, 0.2F, 0.5F},
});

/// Each function takes the next alpha and beta only if it has a use for them.
std::vector<Activation> activations_named(const std::vector<std::string>& names, const OnnxNode& node) {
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

/// Multiplies by some weights.
using Product = std::function<Value(Value)>;

/// One direction of a layer. The gates lie side by side along the last axis of its tensors.
struct Pass {
  Expr hidden;
  Value recurrent;       ///< [hidden, gates * hidden]
  Product recur;         ///< by those
  Value recurrent_bias;  ///< undefined if there is none, and so are the peepholes
  Value peepholes;
  std::span<const Activation> activations;
  std::optional<float> clip;

  [[nodiscard]] Value gates(Value all, int64_t first, int64_t count = 1) const {
    return slice(all, -1, first * hidden, count * hidden);
  }
  [[nodiscard]] Value activate(size_t function, Value x) const {
    return map(x,
               [&](Expr value) { return activations[function](clip ? clamp(value, -*clip, *clip) : value); });
  }
};

/// The next states, hidden state first, from a step's projected input and the last states.
using Step = std::function<Values(Value input, const Values& states)>;

struct Cell {
  int64_t gates = 1;
  size_t states = 1;
  std::vector<std::string> default_activations;
  std::function<Step(const Pass&)> prepare;  ///< builds whatever all steps share
  bool applies_last_bias = false;            ///< whether the step adds the last gate's recurrent bias itself
  bool is_quantized = false;
};

class Layer {
 public:
  Layer(const OnnxNode& node, Cell cell) : node_(node), graph_(node.graph()), cell_(std::move(cell)) {
    read_activations();
    read_sizes();
  }

  /// All hidden states, and then each of the last states.
  Values build() {
    const Value rows =
        reshape(time_major(node_.input(sequence)), {steps_ * batch_, node_.input(sequence).dim(2)});
    std::vector<Round> passes;
    for (int64_t direction = 0; direction < directions_; ++direction) {
      passes.push_back(run_pass(rows, direction));
    }
    const auto side_by_side = [&](int64_t axis, const std::function<Value(const Round&)>& part) {
      Values parts;
      for (const Round& pass : passes) parts.push_back(unsqueeze(part(pass), {axis}));
      return concat(parts, axis);
    };

    Values outputs(1);
    if (node_.has_output(0)) {
      outputs[0] = side_by_side(1, [](const Round& pass) { return pass.scanned[0]; });
      if (is_batch_major_) outputs[0] = transpose(outputs[0], {2, 0, 1, 3});
    }
    for (size_t state = 0; state < cell_.states; ++state) {
      outputs.push_back(
          side_by_side(is_batch_major_ ? 1 : 0, [&](const Round& pass) { return pass.carried[state]; }));
    }
    return outputs;
  }

 private:
  void read_activations() {
    const size_t count = directions_ * cell_.default_activations.size();
    auto names = node_.attr<std::vector<std::string>>("activations", {});
    if (names.empty()) {
      for (size_t i = 0; i < count; ++i) {
        names.push_back(cell_.default_activations[i % cell_.default_activations.size()]);
      }
    }
    // RNN's default is a list of two, which exporters also write out for one direction.
    if (names.size() != count && (count != 1 || names.size() != 2)) {
      refuse("it has {} where {} are needed", counted(names.size(), "activation"), count);
    }
    activations_ = activations_named(names, node_);
  }

  void read_sizes() {
    const Value x = node_.input(sequence);
    if (x.rank() != 3) refuse("the input has rank {} where 3 is needed", x.rank());
    if (!is_float(x.dtype())) refuse("the input is {} where floats are needed", name_of(x.dtype()));
    steps_ = x.dim(is_batch_major_ ? 1 : 0);
    batch_ = x.dim(is_batch_major_ ? 0 : 1);
    const auto hidden = node_.find_attr<int64_t>("hidden_size");
    if (hidden && (*hidden < 0 || *hidden > INT32_MAX)) refuse("the hidden size is {}", *hidden);
    hidden_ = hidden ? Expr(*hidden) : node_.input(recurrent_weights).dim(-1);
    if (!node_.has_input(lengths)) return;
    if (!is_integer(node_.input(lengths).dtype())) refuse("the sequence lengths must be integers");
    lengths_ = map(unsqueeze(input_of_shape(lengths, {batch_}), {1}), [&](Expr given) {
      const Expr length = cast(DType::int64, given);
      return check(length >= 0 && length <= cast(DType::int64, steps_), length,
                   "a sequence length is out of range");
    });
  }

  [[nodiscard]] Value time_major(Value x) const { return is_batch_major_ ? swap_axes(x, 0, 1) : x; }

  [[nodiscard]] Value input_of_shape(size_t position, const Shape& shape) const {
    const Value x = node_.input(position);
    if (x.shape().size() != shape.size()) {
      refuse("input {} has shape [{}] where [{}] is needed", position, to_text(x.shape()), to_text(shape));
    }
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      graph_.require(eq(x.dim(axis), shape[axis]), "input {} has size {} on axis {} where {} is needed",
                     {position, x.dim(axis), axis, shape[axis]});
    }
    return reshape(x, shape);
  }

  /// One direction's part of an input, which has `shape`.
  [[nodiscard]] Value parameter(size_t position, int64_t direction, const Shape& shape) const {
    return reshape(slice(input_of_shape(position, concatenated({directions_}, shape)), 0, direction, 1),
                   shape);
  }

  /// [depth, gates * hidden]
  [[nodiscard]] Value matrix(Input position, int64_t direction, Expr depth) const {
    const Expr width = cell_.gates * hidden_;
    return cell_.is_quantized ? parameter(position, direction, {depth, width})
                              : swap_axes(parameter(position, direction, {width, depth}), 0, 1);
  }

  [[nodiscard]] Product product_by(Value weights, Input position, int64_t direction) const {
    if (!cell_.is_quantized) return [weights](Value x) { return matmul(x, weights); };
    const size_t scale = position == input_weights ? 8 : 10;
    const Shape shape = node_.input(scale).rank() == 1 ? Shape{} : Shape{weights.dim(1)};
    expect_type(node_.input(scale + 1), weights.dtype(), "a zero point");
    const Quantized right{{weights, parameter(scale + 1, direction, shape)},
                          parameter(scale, direction, shape)};
    return [right](Value x) { return quantized_matmul(quantize_dynamically(x), right); };
  }

  [[nodiscard]] Value initial_state(size_t position, int64_t direction) const {
    const Shape shape{batch_, hidden_};
    if (!node_.has_input(position)) {
      return compute(graph_, shape, [&](const Exprs&) { return cast(node_.input(sequence).dtype(), 0); });
    }
    if (!is_batch_major_) return parameter(position, direction, shape);
    return reshape(slice(input_of_shape(position, {batch_, directions_, hidden_}), 1, direction, 1), shape);
  }

  [[nodiscard]] Round run_pass(Value rows, int64_t direction) const {
    const Expr width = cell_.gates * hidden_;
    const size_t functions = cell_.default_activations.size();
    const Value recurrent = matrix(recurrent_weights, direction, hidden_);
    Pass pass{.hidden = hidden_,
              .recurrent = recurrent,
              .recur = product_by(recurrent, recurrent_weights, direction),
              .activations = std::span(activations_).subspan(direction * functions, functions),
              .clip = node_.find_attr<float>("clip")};
    if (cell_.states > 1 && node_.has_input(peepholes))
      pass.peepholes = parameter(peepholes, direction, {3 * hidden_});

    Value projected =
        product_by(matrix(input_weights, direction, rows.dim(1)), input_weights, direction)(rows);
    if (node_.has_input(biases)) {
      const Value both = parameter(biases, direction, {2 * width});
      const Expr merged = cell_.applies_last_bias ? width - hidden_ : width;
      pass.recurrent_bias = slice(both, 0, width, width);
      projected = projected + compute(graph_, {width}, [&](const Exprs& i) {
                    return both(i) + select(i[0] < merged, both(i[0] + width), 0);
                  });
    }
    Values states;
    for (size_t state = 0; state < cell_.states; ++state) {
      states.push_back(initial_state(first_state + state, direction));
    }
    return run_steps(projected, states, cell_.prepare(pass),
                     direction == 1 || direction_ == Direction::reverse);
  }

  [[nodiscard]] Round run_steps(Value projected, const Values& initial, const Step& step,
                                bool is_reversed) const {
    Round results = loop(graph_, {steps_}, initial, [&](Expr round, const Values& states) {
      const Expr time = is_reversed ? steps_ - 1 - round : round;
      Round next{step(slice(projected, 0, time * batch_, batch_), states)};
      // Past its length a sequence keeps its states, and gives zeros.
      const Value is_active = lengths_.defined() ? time < lengths_ : Value();
      if (node_.has_output(0)) {
        next.scanned = {is_active.defined() ? where(is_active, next.carried[0], 0) : next.carried[0]};
      }
      for (size_t i = 0; is_active.defined() && i < states.size(); ++i) {
        next.carried[i] = where(is_active, next.carried[i], states[i]);
      }
      return next;
    });
    for (Value& all : results.scanned) {
      if (is_reversed) all = slice(all, {steps_ - 1, 0, 0}, all.shape(), {-1, 1, 1});
    }
    for (Value& last : results.carried) {
      if (lengths_.defined()) last = where(lengths_ > 0, last, 0);
    }
    return results;
  }

  const OnnxNode& node_;
  Builder& graph_;
  Cell cell_;
  Direction direction_ = choice_attr<Direction>(node_, "direction", {"forward", "reverse", "bidirectional"});
  int64_t directions_ = direction_ == Direction::both ? 2 : 1;
  bool is_batch_major_ = node_.flag("layout");
  std::vector<Activation> activations_;
  Expr steps_;
  Expr batch_;
  Expr hidden_;
  Value lengths_;  ///< [batch, 1], if given
};

Step rnn_step(const Pass& pass) {
  return [pass](Value input, const Values& states) -> Values {
    return {pass.activate(0, pass.recur(states[0]) + input)};
  };
}

/// The gates are update, reset and candidate.
Step gru_step(const Pass& pass) {
  return [pass, gate_weights = pass.gates(pass.recurrent, 0, 2),
          candidate_weights = pass.gates(pass.recurrent, 2)](Value input, const Values& states) -> Values {
    const Value gates = pass.activate(0, matmul(states[0], gate_weights) + pass.gates(input, 0, 2));
    const Value candidate =
        pass.activate(1, matmul(pass.gates(gates, 1) * states[0], candidate_weights) + pass.gates(input, 2));
    return {candidate + pass.gates(gates, 0) * (states[0] - candidate)};
  };
}

Step gru_step_resetting_late(const Pass& pass) {
  return [pass](Value input, const Values& states) -> Values {
    const Value product = pass.recur(states[0]);
    const auto gate = [&](int64_t k) {
      return pass.activate(0, pass.gates(product, k) + pass.gates(input, k));
    };
    Value recalled = pass.gates(product, 2);
    if (pass.recurrent_bias.defined()) recalled = recalled + pass.gates(pass.recurrent_bias, 2);
    const Value candidate = pass.activate(1, gate(1) * recalled + pass.gates(input, 2));
    return {candidate + gate(0) * (states[0] - candidate)};
  };
}

/// The gates are input, output, forget and candidate.
Step lstm_step(const Pass& pass, bool couples_gates) {
  return [pass, couples_gates](Value input, const Values& states) -> Values {
    const Value sums = pass.recur(states[0]) + input;
    const auto gate = [&](int64_t k, Value cell) {
      const Value sum = pass.gates(sums, k);
      return pass.activate(0, pass.peepholes.defined() ? sum + pass.gates(pass.peepholes, k) * cell : sum);
    };
    const Value admitted = gate(0, states[1]);
    const Value kept = couples_gates ? 1 - admitted : gate(2, states[1]);
    const Value cell = kept * states[1] + admitted * pass.activate(1, pass.gates(sums, 3));
    return {gate(1, cell) * map(cell, pass.activations[2]), cell};
  };
}

Values rnn(OnnxNode& node) { return Layer(node, {1, 1, {"Tanh"}, rnn_step}).build(); }

Values gru(OnnxNode& node) {
  const bool resets_late = node.attr("linear_before_reset", 0) != 0;
  return Layer(node,
               {3, 1, {"Sigmoid", "Tanh"}, resets_late ? gru_step_resetting_late : gru_step, resets_late})
      .build();
}

template <bool IsQuantized>
Values lstm(OnnxNode& node) {
  const auto prepare = [&](const Pass& pass) { return lstm_step(pass, node.flag("input_forget")); };
  return Layer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, prepare, false, IsQuantized}).build();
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
