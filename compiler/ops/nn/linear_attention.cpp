#include <functional>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/attention.hpp"

namespace ingot {
namespace {

constexpr int64_t columns_per_task = 64;

/// Visits one `block` of the `columns`. A routine's reads take no masks, so only a fixed rest is a vector.
void for_each_column(Code& code, Expr columns, Expr block, const Code::LoopBody& visit) {
  constexpr int lanes = 16;
  const auto first_few = [&](Expr count, int width) {
    code.vector_loop("column", count, width, [&](Expr column) { visit(block * columns_per_task + column); });
  };
  const Expr rest = columns % columns_per_task;
  code.branch(
      eq(rest, 0) || block < columns / columns_per_task, [&] { first_few(columns_per_task, lanes); },
      [&] { first_few(rest, rest.is(Op::constant) ? lanes : 1); });
}

/// `term` summed over the rows of a state, in several chains that the core can overlap. It may emit code.
Expr sum_over_rows(Code& code, Expr rows, const std::function<Expr(Expr)>& term) {
  constexpr int64_t chains = 4;
  Exprs sums;
  for (int64_t chain = 0; chain < chains; ++chain) sums.push_back(code.let("sum", cast(DType::float32, 0)));
  const auto add = [&](Expr total, Expr row) {
    const Expr value = term(row);
    code.assign(total, value.is(Op::mul) ? fma(value[0], value[1], total) : total + value);
  };
  code.loop("rows", rows / chains, [&](Expr group) {
    for (int64_t chain = 0; chain < chains; ++chain) add(sums[chain], group * chains + chain);
  });
  code.loop("row", rows % chains, [&](Expr row) { add(sums[0], rows / chains * chains + row); });
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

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
  const auto share = [&](Expr row) {
    if (!retention.defined()) return cast(DType::float32, 1);
    const Shape all = with_entry(x.heads.value.shape(), 3, width);
    return retention(broadcast_indices({sample, head, token, row}, retention.shape(), all));
  };
  const auto key = [&](Expr row) {
    return x.heads.key(sample, head * x.heads.key.dim(1) / heads, token, row);
  };

  Expr change = x.heads.value(position);
  if (x.rate.defined()) {
    const bool decays_evenly = !retention.defined() || retention.dim(3) == 1;
    const Expr recalled = sum_over_rows(code, width, [&](Expr row) {
      return state(row) * (decays_evenly ? key(row) : share(row) * key(row));
    });
    change = x.rate(sample, head, token, 0) * (change - (decays_evenly ? recalled * share(0) : recalled));
  }
  change = code.let("change", change);
  const auto updated = [&](Expr row) {
    const Expr next = code.let("next", fma(key(row), change, state(row) * share(row)));
    code.store(state(row), next);
    if (results.size() > 2) code.store(results[2](sample, token, head, row, column), next);
    return next;
  };

  // The first query that reads the state does so as it is updated.
  const Expr output_heads = results[0].shape[1];
  const Expr readers = output_heads / heads;
  const auto read = [&](Expr reader, const std::function<Expr(Expr)>& entry) {
    const Expr output = head * readers + reader;
    const Expr query = output * x.heads.query.dim(1) / output_heads;
    code.store(results[0](sample, output, token, column), sum_over_rows(code, width, [&](Expr row) {
                 return x.heads.query(sample, query, token, row) * entry(row);
               }));
  };
  read(0, updated);
  code.loop("reader", readers - 1, [&](Expr other) { read(other + 1, state); });
}

}  // namespace

Values linear_attention(LinearAttention x) {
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
      x.decay.defined() ? exp(broadcastable(x.decay, {batch, heads, tokens, width}, "the decay")) : Value();
  if (x.rate.defined()) x.rate = split_heads(broadcast_to(x.rate, {batch, tokens, heads}), heads);

  const Shape state = x.state.shape();
  std::vector<TensorType> types{{DType::float32, {state[0], max(query.dim(1), state[1]), tokens, state[3]}},
                                {DType::float32, state}};
  if (x.keeps_history) types.push_back({DType::float32, concatenated({state[0], tokens}, part_of(state, 1))});
  Values outputs = routine(query.builder(), types, [&](Code& code, const Results& results) {
    const Shape tasks{state[0], state[1], ceil_div(state[3], columns_per_task)};
    const Exprs task = unflatten(code.tasks(element_count(tasks)), tasks);
    code.loop("row", width, [&](Expr row) {
      for_each_column(code, state[3], task[2], [&](Expr column) {
        code.store(results[1](task[0], task[1], row, column), x.state(task[0], task[1], row, column));
      });
    });
    code.loop("token", tokens, [&](Expr token) {
      for_each_column(code, state[3], task[2], [&](Expr column) {
        advance(code, x, retention, results, {task[0], task[1], token, column});
      });
    });
  });
  outputs[0] = outputs[0] * (x.scale ? *x.scale : 1 / sqrt(cast(DType::float64, x.heads.key.dim(3))));
  return outputs;
}

}  // namespace ingot
