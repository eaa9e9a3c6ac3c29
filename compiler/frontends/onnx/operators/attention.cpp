#include "compiler/frontends/onnx/operators/attention.hpp"

#include <array>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Expr hidden(DType dtype) { return identity_of(Op::max, dtype); }

/// Each head of `x` repeated, to give `heads` in all.
Value shared_heads(Value x, Expr heads) {
  if (x.dim(1) == heads) return x;
  x.builder().require(x.dim(1) > 0 && eq(heads % x.dim(1), 0),
                      "{} query heads cannot share {} key or value heads", {heads, x.dim(1)});
  return compute(x.builder(), {x.dim(0), heads, x.dim(2), x.dim(3)},
                 [&](const Exprs& i) { return x(i[0], i[1] / (heads / x.dim(1)), i[2], i[3]); });
}

Value heads_input(const OnnxNode& node, size_t position, std::string_view count) {
  const Value x = node.input(position);
  if (x.rank() != 4) return split_heads(x, count_attr(node, count));
  if (const int64_t stated = node.attr(count, 0); stated != 0) {
    node.graph().require_equal(x.dim(1), stated,
                               fmt::format("the heads of input {} and {}", position, count));
  }
  return x;
}

/// attn_mask, as something to add to `scores`. From opset 24, the keys beyond a short mask are hidden.
Value mask_bias(const OnnxNode& node, Value scores) {
  const DType real = scores.dtype();
  const Value bias = map(node.input(3), [&](Expr entry) {
    return entry.dtype() == DType::boolean ? select(entry, 0, hidden(real)) : cast(real, entry);
  });
  if (node.opset() < 24 || bias.rank() == 0 || bias.dim(-1) == scores.dim(3)) {
    return broadcastable(bias, scores.shape(), "the mask");
  }
  node.graph().require(bias.dim(-1) <= scores.dim(3), "the mask covers {} keys, but there are {}",
                       {bias.dim(-1), scores.dim(3)});
  Shape shape = bias.shape();
  shape.back() = scores.dim(3);
  const Value padded = compute(node.graph(), shape, [&](const Exprs& i) {
    return when(i.back() < bias.dim(-1), bias(i), hidden(real));
  });
  return broadcastable(padded, scores.shape(), "the mask");
}

/// How far a query sees to one side of its own position, if there is a limit.
std::optional<int64_t> reach_of(const OnnxNode& node, std::string_view name) {
  const int64_t reach = node.attr(name, -1);
  if (reach < -1) refuse("{} is {}, but must be -1 or more", name, reach);
  return reach < 0 ? std::nullopt : std::optional(std::min(reach, largest_size));
}

/// All that is added to `scores`: the mask, causality, the window and the padding. Undefined if there is
/// nothing.
Value total_bias(const OnnxNode& node, Value scores) {
  const auto left = reach_of(node, "left_window_size");
  auto right = reach_of(node, "right_window_size");
  if (node.flag("is_causal")) right = 0;
  const bool is_padded = node.has_input(6);
  const Value mask = node.has_input(3) ? mask_bias(node, scores) : Value();
  if (!left && !right && !is_padded) return mask;

  const Value lengths = is_padded ? require_shape(integers(node.input(6), "nonpad_kv_seqlen"),
                                                  {scores.dim(0)}, "nonpad_kv_seqlen")
                                  : Value();
  const Value visibility = visibility_bias(scores, is_padded, [&](Expr sample, Expr query, Expr key) {
    const Expr length =
        is_padded ? clamp(cast(DType::index, lengths(sample)), 0, largest_size) : scores.dim(3);
    const Expr earlier = node.has_input(4) ? node.input(4).dim(2) : is_padded ? length - scores.dim(2) : 0;
    const Expr ahead = key - (earlier + query);
    return key < length && (left ? ahead >= -*left : true) && (right ? ahead <= *right : true);
  });
  return mask.defined() ? mask + visibility : visibility;
}

/// `x` with zeros for each query that `bias` leaves no key to see.
Value without_blind_rows(const OnnxNode& node, Value x, Value bias) {
  const bool sees_first_key = !node.has_input(3) && !node.has_input(6) && !reach_of(node, "left_window_size");
  if (sees_first_key) return x;
  return where(eq(reduce(Op::max, bias, bias.rank() == 0 ? Ints{} : Ints{-1}), hidden(bias.dtype())), 0, x);
}

/// How many of `key` any query can see. A cache of a fixed length is mostly padding.
Expr keys_in_use(const OnnxNode& node, Value key) {
  constexpr int64_t most_read_lengths = 8;
  const auto batch = key.dim(0).as_integer();
  if (!node.has_input(6) || node.has_output(3) || !batch || *batch > most_read_lengths) return key.dim(2);
  Expr longest = 1;
  for (int64_t sample = 0; sample < *batch; ++sample) {
    longest = max(longest, node.graph().size_at(node.input(6), sample));
  }
  return min(longest, key.dim(2));
}

Values attention(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  if (node.has_input(4) != node.has_input(5)) refuse("past_key and past_value must be given together");
  const auto with_past = [&](size_t position) {
    const Value current = heads_input(node, position, "kv_num_heads");
    return node.has_input(position + 3) ? concat({node.input(position + 3), current}, 2) : current;
  };
  const Value key = with_past(1);
  const Value value = with_past(2);
  const Value query = as_real(heads_input(node, 0, "q_num_heads"));
  const auto scores_of = [&](Value keys) {
    return attention_scores(query, as_real(keys), node.find_attr<float>("scale"));
  };
  Value raw = scores_of(key);
  Value bias = total_bias(node, raw);
  Value used_values = require_shape(value, {any_size, any_size, key.dim(2), any_size}, "the values");
  if (const Expr used = keys_in_use(node, key); used != key.dim(2)) {
    raw = scores_of(slice(key, 2, 0, used));
    bias = slice(bias, 3, 0, used);
    used_values = slice(used_values, 2, 0, used);
  }
  const Value capped = soft_capped(raw, node.attr("softcap", 0.0F));
  const Value scores = bias.defined() ? capped + bias : capped;

  const bool wants_doubles = node.attr("softmax_precision", dtype) == DType::float64;
  const Value weights =
      cast(raw.dtype(), softmax(wants_doubles ? cast(DType::float64, scores) : scores, {3}));
  const Value y =
      cast(dtype, without_blind_rows(node, attend(weights, cast(raw.dtype(), as_real(used_values))), bias));
  const Values stages{raw, capped, scores, without_blind_rows(node, weights, bias)};
  const int64_t stage = attr_between(node, "qk_matmul_output_mode", 0, 3);
  return {node.input(0).rank() == 4 ? y : merge_heads(y), key, value, cast(dtype, stages[stage])};
}

/// Subgraphs may change the scores before the softmax, and the weights after it.
Data flex_attention(GeneralNode& node) {
  const auto heads = [&](size_t position) {
    return as_real(expect_rank(node.datum(position).numbers(), 4, "each input"));
  };
  const DType real = heads(0).dtype();
  const DType precision = node.attr("softmax_precision", real);
  const auto modified = [&](std::string_view name, Value x) {
    x = cast(precision, x);
    if (!node.has_attr(name)) return as_real(x);
    const Data results = node.import_body({Datum::of(x)}, name);
    if (results.size() != 1) refuse("{} has {} outputs, but must have one", name, results.size());
    return as_real(require_shape(results[0].numbers(), x.shape(), fmt::format("the output of {}", name)));
  };
  const Value scores =
      modified("score_mod", attention_scores(heads(0), heads(1), node.find_attr<float>("scale")));
  const Value weights = modified("prob_mod", softmax(scores, {3}));
  return {Datum::of(cast(node.datum(0).numbers().dtype(), attend(cast(real, weights), heads(2))))};
}

Value rotary_embedding(OnnxNode& node) {
  const Value heads = as_real(heads_input(node, 0, "num_heads"));
  const Expr width =
      node.attr("rotary_embedding_dim", 0) == 0 ? heads.dim(3) : count_attr(node, "rotary_embedding_dim");
  const auto angles = [&](size_t position) {
    const Value cache =
        node.has_input(3) ? rows_at(node.input(position), node.input(3)) : node.input(position);
    return require_shape(cache, {any_size, any_size, width / 2}, "a cache");
  };
  const Value y = rotate(heads, angles(1), angles(2), node.flag("interleaved"));
  return node.input(0).rank() == 4 ? y : merge_heads(y);
}

// Those that keep halves have states of another type than their results.
constexpr auto operators = std::to_array<Operator>({
    {"Attention", attention, Halves::keep},
    {"LinearAttention", linear_attention, Halves::keep},
    {"RotaryEmbedding", rotary_embedding},
    {"ai.onnx.preview.FlexAttention", flex_attention},
});

}  // namespace

Value split_heads(Value x, Expr heads) {
  expect_rank(x, 3, "a sequence of heads");
  x.builder().require(eq(x.dim(2) % heads, 0), "a width of {} does not divide into {} heads",
                      {x.dim(2), heads});
  return swap_axes(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

Value merge_heads(Value x) { return reshape(swap_axes(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)}); }

Value attention_scores(Value query, Value key, std::optional<float> scale) {
  require_shape(key, {query.dim(0), any_size, any_size, query.dim(3)}, "the keys");
  const Value products = matmul(query, swap_axes(shared_heads(key, query.dim(1)), 2, 3));
  return products * (scale ? *scale : 1 / sqrt(cast(DType::float64, query.dim(3))));
}

std::optional<float> nonzero_scale(const OnnxNode& node) {
  const auto scale = node.find_attr<float>("scale");
  return scale == 0 ? std::nullopt : scale;
}

Value soft_capped(Value scores, float cap) { return cap > 0 ? tanh(scores / cap) * cap : scores; }

Value attend(Value weights, Value value) {
  require_shape(value, {weights.dim(0), any_size, weights.dim(3), any_size}, "the values");
  return matmul(weights, shared_heads(value, weights.dim(1)));
}

Value visibility_bias(Value scores, bool varies_by_sample,
                      const std::function<Expr(Expr, Expr, Expr)>& is_visible) {
  return compute(
      scores.builder(), {varies_by_sample ? scores.dim(0) : 1, 1, scores.dim(2), scores.dim(3)},
      [&](const Exprs& i) { return select(is_visible(i[0], i[2], i[3]), 0, hidden(scores.dtype())); });
}

Value rotate(Value heads, Value cosines, Value sines, bool is_interleaved) {
  const Expr pairs = expect_rank(cosines, 3, "the cosines").dim(2);
  heads.builder().require(2 * pairs <= heads.dim(3), "{} pairs do not fit in a head of {}",
                          {pairs, heads.dim(3)});
  const auto spread = [&](Value x) {
    return cast(heads.dtype(), broadcast_to(as_real(x), {heads.dim(0), heads.dim(2), pairs}));
  };
  const Value cosine = spread(cosines);
  const Value sine = spread(require_shape(sines, cosines.shape(), "the sines"));
  return compute(heads.builder(), heads.shape(), [&](const Exprs& i) {
    const Expr is_first = is_interleaved ? eq(i[3] % 2, 0) : i[3] < pairs;
    const Exprs angle{i[0], i[2], is_interleaved ? i[3] / 2 : i[3] % pairs};
    const Expr distance = is_interleaved ? 1 : pairs;
    const auto along = [&](Expr offset) { return heads(i[0], i[1], i[2], i[3] + offset); };
    const Expr turned =
        heads(i) * cosine(angle) + when(is_first, -along(distance), along(-distance)) * sine(angle);
    return when(i[3] < 2 * pairs, turned, heads(i));
  });
}

Value rows_at(Value table, Value positions) {
  const Shape shape =
      concatenated(integers(positions, "positions").shape(), {expect_rank(table, 2, "a table").dim(1)});
  return compute(table.builder(), shape, [&](const Exprs& i) {
    const Expr row = cast(DType::index, positions(part_of(i, 0, positions.rank())));
    const Expr is_valid = row >= 0 && row < table.dim(0);
    return check(is_valid, when(is_valid, table(row, i.back()), 0), "an index is out of range");
  });
}

OperatorFamily attention_operators() { return {"Attention", operators}; }

}  // namespace ingot
