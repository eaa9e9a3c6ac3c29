#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/attention.hpp"

namespace ingot {
namespace {

/// The columns of a state never mix, so this takes one of them through one token. `results` are the outputs,
/// the state, and perhaps each token's copy of it. `retention` is the exponential of the decay.
void advance(Code& code, const LinearAttention& x, Value retention, const Results& results,
             const Exprs& position) {
  const Expr sample = position[0];
  const Expr head = position[1];
  const Expr token = position[2];
  const Expr column = position[3];
  const Expr heads = x.heads.value.dim(1);
  const Expr width = x.heads.key.dim(3);
  const auto state = [&](Expr row) { return results[1](sample, head, row, column); };
  const auto key = [&](Expr row) {
    return x.heads.key(sample, head * x.heads.key.dim(1) / heads, token, row);
  };

  if (retention.defined()) {
    code.loop("row", width,
              [&](Expr row) { code.store(state(row), state(row) * retention(sample, head, token, row)); });
  }
  Expr change = x.heads.value(position);
  if (x.rate.defined()) {
    change = x.rate(sample, head, token, 0) *
             (change - sum(width, [&](Expr row) { return state(row) * key(row); }));
  }
  change = code.let("change", change);
  code.loop("row", width, [&](Expr row) {
    code.store(state(row), state(row) + key(row) * change);
    if (results.size() > 2) code.store(results[2](sample, token, head, row, column), state(row));
  });

  const Expr output_heads = results[0].shape[1];
  code.loop("reader", output_heads / heads, [&](Expr reader) {
    const Expr output = head * (output_heads / heads) + reader;
    const Expr query = output * x.heads.query.dim(1) / output_heads;
    code.store(results[0](sample, output, token, column),
               sum(width, [&](Expr row) { return x.heads.query(sample, query, token, row) * state(row); }));
  });
}

}  // namespace

Values linear_attention(LinearAttention x) {
  constexpr int lanes = 16;
  const Value query = x.heads.query;
  const Expr batch = query.dim(0);
  const Expr tokens = query.dim(2);
  const Expr width = query.dim(3);
  require_shape(x.heads.key, {batch, any_size, tokens, width}, "the keys");
  const Expr heads = require_shape(x.heads.value, {batch, any_size, tokens, any_size}, "the values").dim(1);
  const Shape wanted{batch, heads, width, x.heads.value.dim(3)};
  x.state = x.state.defined() ? require_shape(x.state, wanted, "past_state")
                              : zeros(query.builder(), DType::float32, wanted);
  const Value retention =
      x.decay.defined() ? broadcast_to(exp(x.decay), {batch, heads, tokens, width}) : Value();
  if (x.rate.defined()) x.rate = split_heads(broadcast_to(x.rate, {batch, tokens, heads}), heads);

  const Shape state = x.state.shape();
  std::vector<TensorType> types{{DType::float32, {state[0], max(query.dim(1), state[1]), tokens, state[3]}},
                                {DType::float32, state}};
  if (x.keeps_history) types.push_back({DType::float32, concatenated({state[0], tokens}, part_of(state, 1))});
  Values outputs = routine(query.builder(), types, [&](Code& code, const Results& results) {
    const Exprs head = unflatten(code.tasks(state[0] * state[1]), part_of(state, 0, 2));
    code.loops("i", part_of(state, 2), [&](const Exprs& i) {
      code.store(results[1](concatenated(head, i)), x.state(concatenated(head, i)));
    });
    code.loop("token", tokens, [&](Expr token) {
      code.vector_loop("column", state[3], lanes, [&](Expr column) {
        advance(code, x, retention, results, concatenated(head, {token, column}));
      });
    });
  });
  outputs[0] = outputs[0] * (x.scale ? *x.scale : 1 / sqrt(cast(DType::float64, x.heads.key.dim(3))));
  return outputs;
}

}  // namespace ingot
