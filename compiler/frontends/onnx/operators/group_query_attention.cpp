// com.microsoft.GroupQueryAttention: attention over a cache that each sample fills to its own length.
#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/kv_cache.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/normalization.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

enum Input : uint8_t {
  query,
  key,
  value,
  past_key,
  past_value,
  last_positions,
  total_length,
  cos_cache,
  sin_cache,
  position_ids,
  attention_bias,
  head_sink,
  q_norm_weight = 14,
  k_norm_weight,
  query_lengths,
};

Heads heads_of(const OnnxNode& node) {
  const int64_t count = count_attr(node, "num_heads");
  const int64_t shared = count_attr(node, "kv_num_heads");
  const Value x = as_real(node.input(query));
  if (node.has_input(key)) {
    return {split_heads(x, count), split_heads(as_real(node.input(key)), shared),
            split_heads(as_real(node.input(value)), shared)};
  }
  const Value packed = split_heads(x, count + 2 * shared);
  return {slice(packed, 1, 0, count), slice(packed, 1, count, shared),
          slice(packed, 1, count + shared, shared)};
}

Heads normalized(const OnnxNode& node, Heads heads) {
  const float shared_epsilon = node.attr("qk_norm_epsilon", 1e-6F);
  const auto normalize = [&](Value x, Input weight, std::string_view name) {
    const float epsilon = node.attr(name, shared_epsilon);
    if (!node.has_input(q_norm_weight) && !node.has_input(k_norm_weight)) return x;
    return divide_by_rms(x, {3}, epsilon).value * along_axis(as_real(node.input(weight)), x, 3);
  };
  return {normalize(heads.query, q_norm_weight, "q_norm_epsilon"),
          normalize(heads.key, k_norm_weight, "k_norm_epsilon"), heads.value};
}

/// How many tokens a query sees, itself included, if there is a limit.
std::optional<int64_t> local_window(const OnnxNode& node) {
  if (node.attr("local_window_size", -1) < 0) return std::nullopt;
  if (!node.flag("causal", true)) refuse_malformed("local_window_size must be -1 where causal is 0");
  return count_attr(node, "local_window_size");
}

/// Whether nothing is cached yet, and shorter samples are padded at the end. query_seqlens leaves no doubt.
Expr is_prompt(const OnnxNode& node, Expr total, Expr tokens) {
  return node.has_input(query_lengths) ? false : eq(total, tokens);
}

Placement placement_of(const OnnxNode& node, Expr batch, Expr tokens) {
  Builder& graph = node.graph();
  const auto for_samples = [&](Input position, std::string_view name) {
    return cast(DType::int64, reshape(integers(node.input(position), name), {batch}));
  };
  const Value counts = node.has_input(query_lengths) ? for_samples(query_lengths, "query_seqlens") : Value();
  if (counts.defined() && !node.flag("causal", true)) refuse_malformed("query_seqlens needs causal to be 1");
  const Expr given = graph.size_at(single(node.input(total_length), "total_sequence_length"), 0);
  const Expr cached = node.has_input(past_key) ? node.input(past_key).dim(2) : 0;

  Placement placement;
  if (node.flag("sliding_window_cache")) {
    placement.window = local_window(node);
    if (!placement.window) refuse_malformed("sliding_window_cache needs a local_window_size");
    graph.require(cached >= *placement.window || eq(cached, 0), "a cache of {} cannot hold a window of {}",
                  {cached, *placement.window});
  }
  if (!placement.window || !counts.defined()) {
    graph.require(given >= tokens, "total_sequence_length is {}, but there are {} new tokens",
                  {given, tokens});
  }
  const Expr total = placement.total = graph.dimension(given);
  placement.capacity = graph.dimension(max(placement.window ? *placement.window : total, cached));
  placement.ends = for_samples(last_positions, "seqlens_k") + 1;

  const Expr room = counts.defined() ? placement.capacity : total;
  const Expr latest = placement.window ? select(cached > 0, total, 0) : min(cached, room - tokens);
  placement.starts = compute(graph, {batch}, [&](const Exprs& i) {
    const Expr end = placement.end(i[0]);
    const Expr count = counts.defined() ? cast(DType::index, counts(i)) : tokens;
    const Expr start = select(is_prompt(node, total, tokens), 0, end - count);
    return check(end > 0 && end <= total && count >= 0 && count <= tokens && start >= 0 && start <= latest,
                 cast(DType::int64, max(min(start, latest), 0)),
                 counts.defined() ? "seqlens_k and query_seqlens do not fit the cache"
                                  : "seqlens_k does not fit the cache");
  });
  return placement;
}

/// Whether query_seqlens leaves this one of the new tokens out.
Expr is_padding(const OnnxNode& node, const Placement& placement, Expr sample, Expr token) {
  return node.has_input(query_lengths) ? placement.start(sample) + token >= placement.end(sample) : false;
}

Value rotated(const OnnxNode& node, Value x, const Placement& placement) {
  const bool is_interleaved = node.flag("rotary_interleaved");
  if (!node.flag("do_rotary")) {
    for (const Input unused : {cos_cache, sin_cache, position_ids}) node.ignore_input(unused);
    return x;
  }
  const Shape shape{x.dim(0), x.dim(2)};
  const Value given = node.has_input(position_ids)
                          ? broadcast_to(cast(DType::int64, node.input(position_ids)), shape)
                          : Value();
  const Value positions = compute(node.graph(), shape, [&](const Exprs& i) {
    const Expr token = cast(DType::int64, i[1]);
    const Expr position =
        given.defined() ? select(is_prompt(node, placement.total, x.dim(2)), given(0, 0) + token, given(i))
                        : placement.starts(i[0]) + token;
    return select(is_padding(node, placement, i[0], i[1]), 0, position);
  });
  return rotate(x, rows_at(node.input(cos_cache), positions), rows_at(node.input(sin_cache), positions),
                is_interleaved);
}

/// The cache at input `position` with `x` written into it.
ExtendedCache extended_cache(const OnnxNode& node, Input position, Value x, const Placement& placement) {
  const DType dtype = node.input(query).dtype();
  const Shape shape{x.dim(0), x.dim(1), node.has_input(past_key) ? node.input(past_key).dim(2) : 0, x.dim(3)};
  const Value past = node.has_input(past_key)
                         ? cast(dtype, require_shape(node.input(position), shape, "a cache"))
                         : broadcast_to(scalar(node.graph(), dtype, 0), shape);
  if (!node.has_input(query_lengths)) return extended(past, cast(dtype, x), placement);
  // Padding may hold anything, and a weight of 0 does not hide a NaN.
  const Value entries = compute(node.graph(), x.shape(), [&](const Exprs& i) {
    return select(is_padding(node, placement, i[0], i[2]), 0, x(i));
  });
  return extended(past, cast(dtype, entries), placement);
}

/// Where the token in a row of the visible cache lies in its sample's text.
Expr position_of(const Placement& placement, Expr sample, Expr row) {
  return placement.evicted(placement.start(sample)) + row;
}

/// A sink is one more score for each head, whose share of the weight goes to no value.
Value softmax_with_sinks(const OnnxNode& node, Value scores) {
  const bool is_smooth = attr_between(node, "smooth_softmax", -1, 1) == 1;
  if (!is_smooth && !node.has_input(head_sink)) return softmax(scores, {3});
  const Value sinks = node.has_input(head_sink) ? along_axis(as_real(node.input(head_sink)), scores, 1)
                                                : scalar(node.graph(), scores.dtype(), 0);
  const Value column = broadcast_to(sinks, concatenated(part_of(scores.shape(), 0, 3), {1}));
  return slice(softmax(concat({scores, column}, 3), {3}), 3, 0, scores.dim(3));
}

Value with_attention_bias(const OnnxNode& node, Value scores, const Placement& placement) {
  if (!node.has_input(attention_bias)) return scores;
  Value bias = expect_rank(as_real(node.input(attention_bias)), 4, "attention_bias");
  if (placement.window) bias = broadcast_to(bias, concatenated({scores.dim(0)}, part_of(bias.shape(), 1)));
  const Value columns =
      compute(node.graph(), concatenated(part_of(bias.shape(), 0, 3), {scores.dim(3)}), [&](Exprs i) {
        i[3] = position_of(placement, i[0], i[3]);
        return when(i[3] < bias.dim(3), bias(i), 0);
      });
  return scores + broadcastable(columns, scores.shape(), "attention_bias");
}

Value with_unseen_keys_hidden(const OnnxNode& node, Value scores, const Placement& placement) {
  const int64_t window = local_window(node).value_or(largest_size);
  const bool is_causal = node.flag("causal", true);
  return scores + visibility_bias(scores, true, [&](Expr sample, Expr token, Expr row) {
           const Expr seen = position_of(placement, sample, row);
           const Expr last = placement.end(sample) - 1;
           // A query that is only padding sees what the last real one does.
           const Expr own = is_causal ? min(placement.start(sample) + token, last) : last;
           return seen <= own && own - seen < window;
         });
}

}  // namespace

Values group_query_attention(OnnxNode& node) {
  if (node.attr("qk_output", 0) != 0) refuse("qk_output is not supported");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) {
    if (node.attr(name, "NONE") != "NONE") refuse("a quantized cache ({}) is not supported", name);
  }
  if (node.attr("kv_cache_bit_width", 0) != 0) refuse("kv_cache_bit_width is not supported");
  const Heads heads = normalized(node, heads_of(node));
  const Expr batch = heads.query.dim(0);
  const Expr tokens = heads.query.dim(2);
  for (const Value x : {heads.key, heads.value}) {
    require_shape(x, {batch, any_size, tokens, any_size}, "the keys and values");
  }
  const Placement placement = placement_of(node, batch, tokens);
  const ExtendedCache keys = extended_cache(node, past_key, rotated(node, heads.key, placement), placement);
  const ExtendedCache values = extended_cache(node, past_value, heads.value, placement);

  const Value raw =
      attention_scores(rotated(node, heads.query, placement), as_real(keys.visible), nonzero_scale(node));
  const Value scores = with_attention_bias(node, soft_capped(raw, node.attr("softcap", 0.0F)), placement);
  const Value weights = softmax_with_sinks(node, with_unseen_keys_hidden(node, scores, placement));
  const Value y = attend(weights, as_real(values.visible));
  return {merge_heads(cast(keys.present.dtype(), y)), keys.present, values.present};
}

}  // namespace ingot
