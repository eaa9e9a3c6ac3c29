// Linear attention keeps a matrix for each head, which every token decays, corrects, adds to and then reads.
#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

enum class UpdateRule : uint8_t { gated_delta, gated, delta, linear };

/// All are float32, and all but `state` are [batch, heads, tokens, width].
struct Operands {
  Value query;
  Value key;
  Value value;
  Value state;      ///< [batch, heads, key width, value width]
  Value retention;  ///< undefined if the state does not decay
  Value rate;       ///< undefined without the delta rule
};

Operands operands_of(const OnnxNode& node) {
  const auto input = [&](size_t position) { return cast(DType::float32, as_real(node.input(position))); };
  const int64_t query_heads = count_attr(node, "q_num_heads");
  const int64_t key_heads = count_attr(node, "kv_num_heads");
  const bool has_own_count = node.attr("v_num_heads", 0) != 0;
  const int64_t heads = has_own_count ? count_attr(node, "v_num_heads") : key_heads;
  if (query_heads % key_heads != 0 || heads % key_heads != 0 || (has_own_count && query_heads != key_heads)) {
    refuse("{} query heads, {} key heads and {} value heads do not go together", query_heads, key_heads,
           heads);
  }

  Operands x{split_heads(input(0), query_heads)};
  const Expr batch = x.query.dim(0);
  const Expr tokens = x.query.dim(2);
  const Expr width = x.query.dim(3);
  x.key = require_shape(split_heads(input(1), key_heads), {batch, key_heads, tokens, width}, "the keys");
  x.value = require_shape(split_heads(input(2), heads), {batch, heads, tokens, any_size}, "the values");
  const Shape state{batch, heads, width, x.value.dim(3)};
  x.state = node.has_input(3) ? require_shape(input(3), state, "past_state")
                              : broadcast_to(scalar(node.graph(), DType::float32, 0), state);

  const auto rule = choice_attr<UpdateRule>(node, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  if (node.has_input(4) != (rule == UpdateRule::gated_delta || rule == UpdateRule::gated)) {
    refuse("decay must be given for the gated rules, and only for those");
  }
  if (node.has_input(5) != (rule == UpdateRule::gated_delta || rule == UpdateRule::delta)) {
    refuse("beta must be given for the delta rules, and only for those");
  }
  if (node.has_input(4)) {
    x.retention = broadcast_to(exp(split_heads(input(4), heads)), {batch, heads, tokens, width});
  }
  if (node.has_input(5)) x.rate = split_heads(broadcast_to(input(5), {batch, tokens, heads}), heads);
  return x;
}

/// The columns of a state never mix, so this takes one of them through one token. `results` are the outputs,
/// the state, and perhaps each token's copy of it.
void advance(Code& code, const Operands& x, const Results& results, const Exprs& position) {
  const Expr sample = position[0];
  const Expr head = position[1];
  const Expr token = position[2];
  const Expr column = position[3];
  const Expr heads = x.value.dim(1);
  const Expr width = x.key.dim(3);
  const auto state = [&](Expr row) { return results[1](sample, head, row, column); };
  const auto key = [&](Expr row) { return x.key(sample, head * x.key.dim(1) / heads, token, row); };

  if (x.retention.defined()) {
    code.loop("row", width,
              [&](Expr row) { code.store(state(row), state(row) * x.retention(sample, head, token, row)); });
  }
  Expr change = x.value(position);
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
    const Expr query = output * x.query.dim(1) / output_heads;
    code.store(results[0](sample, output, token, column),
               sum(width, [&](Expr row) { return x.query(sample, query, token, row) * state(row); }));
  });
}

}  // namespace

Values linear_attention(OnnxNode& node) {
  constexpr int lanes = 16;
  node.ignore<int64_t>("chunk_size");  // a hint for tuning
  const Operands x = operands_of(node);
  const Shape state = x.state.shape();
  const Expr tokens = x.query.dim(2);
  std::vector<TensorType> types{{DType::float32, {state[0], max(x.query.dim(1), state[1]), tokens, state[3]}},
                                {DType::float32, state}};
  if (node.has_output(2)) {
    types.push_back({DType::float32, concatenated({state[0], tokens}, part_of(state, 1))});
  }

  Values outputs = routine(node.graph(), types, [&](Code& code, const Results& results) {
    const Exprs head = unflatten(code.tasks(state[0] * state[1]), part_of(state, 0, 2));
    code.loops("i", part_of(state, 2), [&](const Exprs& i) {
      code.store(results[1](concatenated(head, i)), x.state(concatenated(head, i)));
    });
    code.loop("token", tokens, [&](Expr token) {
      code.vector_loop("column", state[3], lanes,
                       [&](Expr column) { advance(code, x, results, concatenated(head, {token, column})); });
    });
  });
  const float scale = node.attr("scale", 0.0F);
  outputs[0] = merge_heads(outputs[0] * (scale != 0 ? scale : 1 / sqrt(cast(DType::float64, x.key.dim(3)))));
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = cast(node.input(i > 0 && node.has_input(3) ? 3 : 0).dtype(), outputs[i]);
  }
  return outputs;
}

}  // namespace ingot
