// One direction of a recurrent layer. The gates lie side by side along the last axis of its tensors, whose
// shapes the caller checks.
#pragma once

#include "compiler/ops/core/control_flow.hpp"

namespace ingot {

enum class Cell : uint8_t {
  rnn,
  gru,                 ///< The gates are update, reset and candidate.
  gru_resetting_late,  ///< The reset gate scales the recurrent product, rather than the state before it.
  lstm,                ///< The gates are input, output, forget and candidate.
  coupled_lstm,        ///< It forgets as much as it admits.
};

struct RecurrentWeights {
  Value matrix;  ///< [depth, gates * hidden]
  Value scale;   ///< undefined unless the matrix is quantized; then each product quantizes its input too
  Value zero_point;
};

struct RecurrentLayer {
  Cell cell = Cell::rnn;
  RecurrentWeights input;
  RecurrentWeights recurrent;
  std::vector<std::function<Value(Value)>> activations;  ///< of the gates, the candidate and an LSTM's output
  std::optional<float> clip;                             ///< of what the first two are given
  bool is_reversed = false;
  bool keeps_all_steps = true;

  // These may be undefined.
  Value biases;     ///< the input's and then the recurrent ones
  Value peepholes;  ///< [3 * hidden]
  Values initial;   ///< the hidden state and an LSTM's cell state, each [batch, hidden]
  Value lengths;    ///< [batch]; past its length, a sequence keeps its states and gives zeros
};

/// `x` is [steps, batch, depth]. The last states are `carried`, and all hidden states `scanned`.
Round recur(Value x, const RecurrentLayer& layer);

}  // namespace ingot
