// The attention operators that ONNX Runtime's optimiser and model builders write.
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/quantization.hpp"
#include "compiler/ops/core/indexing.hpp"
#include "compiler/ops/core/rearranging.hpp"
#include "compiler/ops/nn/cached_attention.hpp"
#include "compiler/ops/nn/normalization.hpp"

namespace ingot {
namespace {

/// 0 stands for the usual scale.
std::optional<float> nonzero_scale(const OnnxNode& node) {
  const auto scale = node.find_attr<float>("scale");
  return scale == 0 ? std::nullopt : scale;
}

/// Whether each key is padding, from a mask of zeros and ones or from each sample's end and perhaps start.
Value padding_in(Value mask, Value scores) {
  const Expr batch = scores.dim(0);
  const Expr keys = scores.dim(3);
  if (mask.rank() == 2) return unsqueeze(broadcastable(mask, {batch, keys}, "the mask") <= 0, {1, 2});
  if (mask.rank() == 3) {
    return unsqueeze(broadcastable(mask, {batch, scores.dim(2), keys}, "the mask") <= 0, {1});
  }
  if (mask.rank() != 1) refuse("a mask of rank {} is not supported", mask.rank());
  const Expr has_starts = eq(mask.dim(0), 2 * batch);
  const Expr has_offsets =
      eq(mask.dim(0), 3 * batch + 2);  // after the ends, for kernels that drop the padding
  mask.builder().require(eq(mask.dim(0), batch) || has_starts || has_offsets,
                         "the mask has {} entries for a batch of {}", {mask.dim(0), batch});
  return compute(mask.builder(), {batch, 1, 1, keys}, [&](const Exprs& i) {
    const Expr key = cast(mask.dtype(), i[3]);
    return key >= mask(i[0]) || when(has_starts, key < mask(batch + i[0]), false);
  });
}

/// What Attention and MultiHeadAttention do once they have their heads.
Value masked_attention(const OnnxNode& node, const Heads& heads, Expr past_length, size_t mask_position,
                       std::optional<size_t> bias_position = 5) {
  Value scores = attention_scores(heads.query, heads.key, nonzero_scale(node));
  const Expr filter = cast(scores.dtype(), node.attr("mask_filter_value", -10000.0F));
  if (node.has_input(mask_position)) {
    const Value is_padding = padding_in(integers(node.input(mask_position), "the mask"), scores);
    scores = scores + map(is_padding, [&](Expr is_hidden) { return select(is_hidden, filter, 0); });
  }
  if (bias_position && node.has_input(*bias_position)) {
    scores = scores + broadcastable(node.input(*bias_position), scores.shape(), "attention_bias");
  }
  if (node.flag("unidirectional")) {
    // Where there are more new keys than queries, ONNX Runtime lets the last query see them all.
    const Expr surplus = max(scores.dim(3) - past_length - scores.dim(2), 0);
    scores = scores + visibility_bias(scores, false, [&](Expr, Expr query, Expr key) {
               return key <= past_length + query + select(eq(query, scores.dim(2) - 1), surplus, 0);
             });
  }
  return merge_heads(attend(softmax(scores, {3}), heads.value));
}

/// Which inputs of Attention or QAttention hold these.
struct InputPositions {
  size_t mask = 0;
  size_t past = 0;
  std::optional<size_t> attention_bias;
};

/// `product` is that of the input and the weights.
Values attend_projections(const OnnxNode& node, Value product, InputPositions positions) {
  for (const std::string_view option : {"do_rotary", "past_present_share_buffer"}) {
    if (node.flag(option)) refuse("{} is not supported", option);
  }
  node.ignore<int64_t>("rotary_embedding_dim");  // without do_rotary
  const Value weights = expect_rank(node.input(1), 2, "the weights");
  const Value projected = plus_bias(product, node, 2, -1);
  const Ints stated = node.attr("qkv_hidden_sizes", Ints{});
  const Exprs widths =
      stated.empty() ? Exprs(3, weights.dim(1) / 3) : shape_of(axis_attr(node, "qkv_hidden_sizes", 3, 1));
  node.graph().require_equal(widths[0] + widths[1] + widths[2], weights.dim(1),
                             "the widths of the heads and of the weights");
  const auto part = [&](Expr start, Expr width) {
    return split_heads(slice(projected, -1, start, width), count_attr(node, "num_heads"));
  };
  Heads heads{part(0, widths[0]), part(widths[0], widths[1]), part(widths[0] + widths[1], widths[2])};

  Expr past_length = 0;
  if (node.has_input(positions.past)) {
    const Value past =
        require_shape(node.input(positions.past), {2, any_size, any_size, any_size, any_size}, "past");
    past_length = past.dim(3);
    heads.key = concat({entry_of(past, 0, 0), heads.key}, 2);
    heads.value = concat({entry_of(past, 0, 1), heads.value}, 2);
  }
  const Value y = masked_attention(node, heads, past_length, positions.mask, positions.attention_bias);
  if (!node.has_output(1)) return {y};
  return {y, concat({unsqueeze(heads.key, {0}), unsqueeze(heads.value, {0})}, 0)};
}

Values projecting_attention(OnnxNode& node) {
  return attend_projections(node, matmul(as_real(node.input(0)), node.input(1)), {3, 4, 5});
}

Values quantized_attention(OnnxNode& node) {
  const Value product = quantized_matmul(quantized_input(node, 3, 6, node.input(0)),
                                         quantized_input(node, 4, 7, node.input(1), Per::column));
  return attend_projections(node, product, {.mask = 5, .past = 8});
}

/// Queries, keys and values come apart, stacked together, or (the last two) already projected and split into
/// heads.
Heads multi_head_inputs(const OnnxNode& node) {
  const int64_t count = count_attr(node, "num_heads");
  const auto unstacked = [&](Value stack, int64_t parts, int64_t index) {
    require_shape(stack, {any_size, any_size, count, parts, any_size}, "a packed input");
    return swap_axes(entry_of(stack, 3, index), 1, 2);
  };
  const auto heads_of = [&](int64_t position) {
    if (node.input(0).rank() == 5) return unstacked(node.input(0), 3, position);
    if (position > 0 && node.input(1).rank() == 5) return unstacked(node.input(1), 2, position - 1);
    return position > 0 && node.input(position).rank() == 4 ? node.input(position)
                                                            : split_heads(node.input(position), count);
  };
  Heads heads{as_real(heads_of(0)), heads_of(1), heads_of(2)};
  if (!node.has_input(3)) return heads;

  const Expr width = count * heads.query.dim(3);
  const Value bias = require_shape(node.input(3), {2 * width + count * heads.value.dim(3)}, "the bias");
  const auto biased = [&](Value x, Expr start) {
    return x + reshape(slice(bias, 0, start, count * x.dim(3)), {count, 1, x.dim(3)});
  };
  heads.query = biased(heads.query, 0);
  if (node.has_input(1) && node.input(1).rank() == 4) return heads;
  require_shape(heads.key, {any_size, count, any_size, heads.query.dim(3)}, "the keys");
  return {heads.query, biased(heads.key, width), biased(heads.value, 2 * width)};
}

Values multi_head_attention(OnnxNode& node) {
  Heads heads = multi_head_inputs(node);
  Expr past_length = 0;
  if (node.has_input(6) || node.has_input(7)) {
    heads.key = concat({node.input(6), heads.key}, 2);
    heads.value = concat({node.input(7), heads.value}, 2);
    past_length = node.input(6).dim(2);
  }
  return {masked_attention(node, heads, past_length, 4), heads.key, heads.value};
}

/// GroupQueryAttention's. The queries may come with the keys and values behind them, as further heads.
Heads grouped_heads(const OnnxNode& node) {
  const int64_t count = count_attr(node, "num_heads");
  const int64_t shared = count_attr(node, "kv_num_heads");
  const auto input = [&](size_t position, Expr heads) {
    return split_heads(as_real(node.input(position)), heads);
  };
  const Values heads = node.has_input(1) ? Values{input(0, count), input(1, shared), input(2, shared)}
                                         : split(input(0, count + 2 * shared), 1, {count, shared, shared});
  const float shared_epsilon = node.attr("qk_norm_epsilon", 1e-6F);
  const auto normalized = [&](Value x, size_t weight, std::string_view name) {
    const float epsilon = node.attr(name, shared_epsilon);
    if (!node.has_input(14) && !node.has_input(15)) return x;
    return divide_by_rms(x, {3}, epsilon).value * along_axis(as_real(node.input(weight)), x, 3);
  };
  return {normalized(heads[0], 14, "q_norm_epsilon"), normalized(heads[1], 15, "k_norm_epsilon"), heads[2]};
}

Values group_query_attention(OnnxNode& node) {
  if (node.attr("qk_output", 0) != 0) refuse("qk_output is not supported");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (node.attr(name, "NONE") != "NONE") refuse("a quantized cache ({}) is not supported", name);
  }
  if (node.attr("kv_cache_bit_width", 0) != 0) refuse("kv_cache_bit_width is not supported");
  const Heads heads = grouped_heads(node);
  CachedAttention step{.dtype = node.input(0).dtype(),
                       .past_keys = node.find_input(3),
                       .past_values = node.has_input(3) ? node.input(4) : Value(),
                       .total_length = node.input(6),
                       .last_positions = node.input(5),
                       .token_counts = node.find_input(16),
                       .is_causal = node.flag("causal", true),
                       .slides = node.flag("sliding_window_cache"),
                       .scale = nonzero_scale(node),
                       .softcap = node.attr("softcap", 0.0F),
                       .bias = node.find_input(10),
                       .sinks = node.find_input(11),
                       .positions = node.find_input(9),
                       .is_interleaved = node.flag("rotary_interleaved")};
  if (node.has_input(16) && !step.is_causal) refuse_malformed("query_seqlens needs causal to be 1");
  if (node.attr("local_window_size", -1) >= 0) {
    if (!step.is_causal) refuse_malformed("local_window_size must be -1 where causal is 0");
    step.window = count_attr(node, "local_window_size");
  }
  if (step.slides && !step.window) refuse_malformed("sliding_window_cache needs a local_window_size");
  if (attr_between(node, "smooth_softmax", -1, 1) == 1 && !step.sinks.defined()) {
    step.sinks = zeros(node.graph(), heads.query.dtype(), {heads.query.dim(1)});
  }
  if (node.flag("do_rotary")) {
    step.cosines = node.input(7);
    step.sines = node.input(8);
  }
  for (const size_t table : {7, 8}) node.ignore_input(table);  // without do_rotary
  const Values results = cached_attention(heads, step);
  return {merge_heads(results[0]), results[1], results[2]};
}

Value rotary_embedding(OnnxNode& node) {
  if (node.flag("is_packed_batching")) refuse("is_packed_batching is not supported");
  if (node.attr("scale", 1.0F) != 1) refuse("a scale is not supported");
  const Value x = as_real(node.input(0));
  const Expr cached_pairs = expect_rank(node.input(2), 2, "cos_cache").dim(1);
  const bool is_partial = node.attr("rotary_embedding_dim", 0) != 0;
  const Expr count = is_partial || node.attr("num_heads", 0) != 0 ? count_attr(node, "num_heads")
                                                                  : x.dim(-1) / (2 * cached_pairs);
  const Value heads = x.rank() == 4 ? x : split_heads(x, count);
  const Expr pairs = is_partial ? count_attr(node, "rotary_embedding_dim") / 2 : heads.dim(3) / 2;
  node.graph().require(pairs <= cached_pairs, "{} pairs are rotated, but the cache has {}",
                       {pairs, cached_pairs});

  Value positions = integers(node.input(1), "position_ids");
  if (positions.rank() < 2) {
    const Value first = single(positions, "position_ids");
    positions = compute(node.graph(), {1, heads.dim(2)},
                        [&](const Exprs& i) { return first() + cast(first.dtype(), i[1]); });
  }
  const auto angles = [&](size_t position) {
    return slice(rows_at(require_shape(node.input(position), {any_size, cached_pairs}, "a cache"), positions),
                 -1, 0, pairs);
  };
  const Value y = rotate(heads, angles(2), angles(3), node.flag("interleaved"));
  return x.rank() == 4 ? y : merge_heads(y);
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.Attention", projecting_attention},
    {"com.microsoft.GroupQueryAttention", group_query_attention, Halves::keep},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
});

}  // namespace

OperatorFamily contrib_attention_operators() { return {"ONNX Runtime's attention operators", operators}; }

}  // namespace ingot
