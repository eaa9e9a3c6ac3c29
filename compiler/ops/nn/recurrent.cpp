// The inputs of all steps go through one matrix product before the loop, with the biases. That leaves a step
// its product with the recurrent weights, and element-wise work.
#include "compiler/ops/nn/recurrent.hpp"

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {
namespace {

Value multiply(Value x, const RecurrentWeights& weights) {
  if (!weights.scale.defined()) return matmul(x, weights.matrix);
  return quantized_matmul(quantize_dynamically(x), {{weights.matrix, weights.zero_point}, weights.scale});
}

/// What all steps share.
struct Pass {
  const RecurrentLayer& layer;
  Expr hidden;
  Value recurrent_bias;  ///< undefined if there is none
  Value gate_weights;    ///< of a GRU that resets early, and so takes two products
  Value candidate_weights;

  [[nodiscard]] Value recur(Value state) const { return multiply(state, layer.recurrent); }
  [[nodiscard]] Value gates(Value all, int64_t first, int64_t count = 1) const {
    return slice(all, -1, first * hidden, count * hidden);
  }
  [[nodiscard]] Value activate(size_t function, Value x) const {
    return layer.activations[function](layer.clip ? clamp(x, -*layer.clip, *layer.clip) : x);
  }
};

// A step gives the next states, hidden state first, from its projected input and the last states.

Values gru_step(const Pass& pass, Value input, const Values& states) {
  const Value gates = pass.activate(0, matmul(states[0], pass.gate_weights) + pass.gates(input, 0, 2));
  const Value candidate = pass.activate(
      1, matmul(pass.gates(gates, 1) * states[0], pass.candidate_weights) + pass.gates(input, 2));
  return {candidate + pass.gates(gates, 0) * (states[0] - candidate)};
}

Values gru_step_resetting_late(const Pass& pass, Value input, const Values& states) {
  const Value product = pass.recur(states[0]);
  const auto gate = [&](int64_t k) {
    return pass.activate(0, pass.gates(product, k) + pass.gates(input, k));
  };
  Value recalled = pass.gates(product, 2);
  if (pass.recurrent_bias.defined()) recalled = recalled + pass.gates(pass.recurrent_bias, 2);
  const Value candidate = pass.activate(1, gate(1) * recalled + pass.gates(input, 2));
  return {candidate + gate(0) * (states[0] - candidate)};
}

Values lstm_step(const Pass& pass, Value input, const Values& states) {
  const Value peepholes = pass.layer.peepholes;
  const Value sums = pass.recur(states[0]) + input;
  const auto gate = [&](int64_t k, Value cell) {
    const Value sum = pass.gates(sums, k);
    return pass.activate(0, peepholes.defined() ? sum + pass.gates(peepholes, k) * cell : sum);
  };
  const Value admitted = gate(0, states[1]);
  const Value kept = pass.layer.cell == Cell::coupled_lstm ? 1 - admitted : gate(2, states[1]);
  const Value cell = kept * states[1] + admitted * pass.activate(1, pass.gates(sums, 3));
  return {gate(1, cell) * pass.layer.activations[2](cell), cell};
}

Values step(const Pass& pass, Value input, const Values& states) {
  switch (pass.layer.cell) {
    case Cell::rnn: return {pass.activate(0, pass.recur(states[0]) + input)};
    case Cell::gru: return gru_step(pass, input, states);
    case Cell::gru_resetting_late: return gru_step_resetting_late(pass, input, states);
    default: return lstm_step(pass, input, states);
  }
}

}  // namespace

Round recur(Value x, const RecurrentLayer& layer) {
  Builder& graph = x.builder();
  const Expr steps = x.dim(0);
  const Expr batch = x.dim(1);
  const Expr width = layer.recurrent.matrix.dim(1);
  const auto checked = [&](Expr given) {
    const Expr length = cast(DType::int64, given);
    return check(length >= 0 && length <= cast(DType::int64, steps), length,
                 "a sequence length is out of range");
  };
  const Value lengths = layer.lengths.defined() ? map(unsqueeze(layer.lengths, {1}), checked) : Value();

  Pass pass{layer, layer.recurrent.matrix.dim(0)};
  Value projected = multiply(reshape(x, {steps * batch, x.dim(2)}), layer.input);
  if (const Value both = layer.biases; both.defined()) {
    // A late reset also scales the candidate's recurrent bias, so the step adds that one itself.
    const Expr merged = layer.cell == Cell::gru_resetting_late ? width - pass.hidden : width;
    pass.recurrent_bias = slice(both, 0, width, width);
    projected = projected + compute(graph, {width}, [&](const Exprs& i) {
                  return both(i) + select(i[0] < merged, both(i[0] + width), 0);
                });
  }
  Values initial = layer.initial;
  initial.resize(layer.cell >= Cell::lstm ? 2 : 1);
  for (Value& state : initial) {
    if (!state.defined()) state = zeros(graph, x.dtype(), {batch, pass.hidden});
  }

  if (layer.cell == Cell::gru) {
    pass.gate_weights = pass.gates(layer.recurrent.matrix, 0, 2);
    pass.candidate_weights = pass.gates(layer.recurrent.matrix, 2);
  }
  Round results = loop(graph, {steps}, initial, [&](Expr round, const Values& states) {
    const Expr time = layer.is_reversed ? steps - 1 - round : round;
    Round next{step(pass, slice(projected, 0, time * batch, batch), states)};
    const Value is_active = lengths.defined() ? time < lengths : Value();
    if (layer.keeps_all_steps) {
      next.scanned = {is_active.defined() ? where(is_active, next.carried[0], 0) : next.carried[0]};
    }
    for (size_t i = 0; is_active.defined() && i < states.size(); ++i) {
      next.carried[i] = where(is_active, next.carried[i], states[i]);
    }
    return next;
  });
  if (layer.is_reversed && layer.keeps_all_steps) results.scanned[0] = reversed(results.scanned[0], 0);
  for (Value& last : results.carried) {
    if (lengths.defined()) last = where(lengths > 0, last, 0);
  }
  return results;
}

}  // namespace ingot
