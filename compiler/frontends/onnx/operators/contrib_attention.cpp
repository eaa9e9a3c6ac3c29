// The attention operators that ONNX Runtime's optimiser writes, which take a mask of the padding.
#include <limits>

#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/quantization.hpp"
#include "compiler/ops/core/indexing.hpp"
#include "compiler/ops/nn/beams.hpp"

namespace ingot {
namespace {

/// Whether each key is padding, from a mask of zeros and ones or from each sample's end and perhaps start.
Value padding_in(Value mask, const Shape& scores) {
  const Expr batch = scores[0];
  const Expr keys = scores[3];
  if (mask.rank() == 2) return unsqueeze(broadcastable(mask, {batch, keys}, "the mask") <= 0, {1, 2});
  if (mask.rank() == 3) {
    return unsqueeze(broadcastable(mask, {batch, scores[2], keys}, "the mask") <= 0, {1});
  }
  if (mask.rank() != 1) refuse_gpu_option(fmt::format("a mask of rank {}", mask.rank()));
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

/// The scores that go into the softmax. `mask` and `bias` may be undefined.
Value masked_scores(const OnnxNode& node, const Heads& heads, Expr past_length, Value mask, Value bias) {
  // All checks come first: where a length is data, one after the product would split the attention kernel.
  const Shape shape = with_entry(heads.query.shape(), 3, heads.key.dim(2));
  require_shape(heads.value, {shape[0], any_size, shape[3], any_size}, "the values");
  const auto for_each_key = [&](Value x) {
    return x.rank() == 0 ? x : broadcast_to(x, with_entry(x.shape(), x.rank() - 1, shape[3]));
  };
  const Value is_padding =
      mask.defined() ? for_each_key(padding_in(integers(mask, "the mask"), shape)) : Value();
  if (bias.defined()) bias = for_each_key(broadcastable(bias, shape, "attention_bias"));

  Value scores = attention_scores(heads.query, heads.key, nonzero_scale(node));
  const Expr filter = cast(scores.dtype(), node.attr("mask_filter_value", -10000.0F));
  if (mask.defined()) {
    scores = scores + map(is_padding, [&](Expr is_hidden) { return select(is_hidden, filter, 0); });
  }
  if (bias.defined()) scores = scores + bias;
  if (!node.flag("unidirectional")) return scores;

  // Where there are more new keys than queries, ONNX Runtime lets the last query see them all.
  const Expr surplus = max(scores.dim(3) - past_length - scores.dim(2), 0);
  return scores + visibility_bias(scores, false, [&](Expr, Expr query, Expr key) {
           return key <= past_length + query + select(eq(query, scores.dim(2) - 1), surplus, 0);
         });
}

Value mix(Value scores, Value values) { return merge_heads(attend(softmax(scores, {3}), values)); }

/// The optional inputs of Attention and QAttention, which have them in different places.
struct OptionalInputs {
  Value mask;
  Value past;
  Value attention_bias;
};

/// `product` is that of the input and the weights.
Values attend_projections(const OnnxNode& node, Value product, const OptionalInputs& given) {
  if (node.flag("do_rotary")) refuse_gpu_option("do_rotary");
  if (node.flag("past_present_share_buffer") && given.past.defined()) {
    refuse_gpu_option("past_present_share_buffer");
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
  if (given.past.defined()) {
    const Value past = require_shape(given.past, {2, any_size, any_size, any_size, any_size}, "past");
    past_length = past.dim(3);
    heads.key = concat({entry_of(past, 0, 0), heads.key}, 2);
    heads.value = concat({entry_of(past, 0, 1), heads.value}, 2);
  }
  const Value y = mix(masked_scores(node, heads, past_length, given.mask, given.attention_bias), heads.value);
  if (!node.has_output(1)) return {y};
  return {y, concat({unsqueeze(heads.key, {0}), unsqueeze(heads.value, {0})}, 0)};
}

Values projecting_attention(OnnxNode& node) {
  node.ignore_input(6);  // past_sequence_length, without a shared buffer
  return attend_projections(node, matmul(as_real(node.input(0)), node.input(1)),
                            {node.find_input(3), node.find_input(4), node.find_input(5)});
}

Values quantized_attention(OnnxNode& node) {
  const Value product = quantized_matmul(quantized_input(node, 3, 6, node.input(0)),
                                         quantized_input(node, 4, 7, node.input(1), Per::column));
  return attend_projections(node, product, {.mask = node.find_input(5), .past = node.find_input(8)});
}

/// Queries, keys and values come apart, stacked together, or (the last two) already projected and split into
/// heads.
Heads multi_head_inputs(const OnnxNode& node, size_t bias_position) {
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
  if (!node.has_input(bias_position)) return heads;

  const Expr width = count * heads.query.dim(3);
  const Value bias =
      require_shape(node.input(bias_position), {2 * width + count * heads.value.dim(3)}, "the bias");
  const auto biased = [&](Value x, Expr start) {
    return x + reshape(slice(bias, 0, start, count * x.dim(3)), {count, 1, x.dim(3)});
  };
  heads.query = biased(heads.query, 0);
  if (node.has_input(1) && node.input(1).rank() == 4) return heads;
  require_shape(heads.key, {any_size, count, any_size, heads.query.dim(3)}, "the keys");
  return {heads.query, biased(heads.key, width), biased(heads.value, 2 * width)};
}

/// The optional inputs of MultiHeadAttention and DecoderMaskedMultiHeadAttention.
struct DecoderInputs {
  Value mask;
  Value attention_bias;
  Value past_keys;
  Value past_values;
  /// If it is given, the past lies at the start of buffers that keep their length.
  Value past_length;
  Value cache_indirection;  ///< serves only such buffers
};

DecoderInputs decoder_inputs(const OnnxNode& node, size_t first) {
  const bool has_past = node.has_input(first + 2) || node.has_input(first + 3);
  return {.mask = node.find_input(first),
          .attention_bias = node.find_input(first + 1),
          .past_keys = has_past ? expect_rank(node.input(first + 2), 4, "past_key") : Value(),
          .past_values = has_past ? expect_rank(node.input(first + 3), 4, "past_value") : Value(),
          .past_length = node.find_input(first + 4),
          .cache_indirection = node.find_input(9)};
}

/// `buffer` with `entries` written over the tokens from `start` on.
Value write_at(Value buffer, Value entries, Expr start) {
  Builder& graph = buffer.builder();
  graph.require(start + entries.dim(2) <= buffer.dim(2),
                "{} past and {} new tokens do not fit a buffer of {}",
                {start, entries.dim(2), buffer.dim(2)});
  const Value starts = broadcast_to(scalar(graph, DType::int64, start), {buffer.dim(0)});
  return write_cache(buffer, entries, starts, 2, false);
}

/// ONNX Runtime reads a row for each sample, rather than for each of its beams, once the beams have parted.
Value bias_for_beams(Value bias, Expr beams, Expr has_parted) {
  if (!bias.defined() || bias.rank() != 4 || bias.dim(0) == 1) return bias;
  return compute(bias.builder(), bias.shape(), [&](const Exprs& i) {
    return bias(with_entry(i, 0, select(has_parted, i[0] / beams, i[0])));
  });
}

/// The result, the present keys and values, and the scores.
Values attend_with_past(const OnnxNode& node, Heads heads, DecoderInputs given) {
  Expr past_length = 0;
  Heads present = heads;
  if (given.past_keys.defined() && given.past_length.defined()) {
    Builder& graph = node.graph();
    past_length = graph.dimension(graph.size_at(single(given.past_length, "past_sequence_length"), 0));
    const Expr total = past_length + heads.key.dim(2);
    present.key = write_at(given.past_keys, heads.key, past_length);
    present.value = write_at(given.past_values, heads.value, past_length);
    heads.key = slice(present.key, 2, 0, total);
    heads.value = slice(present.value, 2, 0, past_length + heads.value.dim(2));
    if (given.cache_indirection.defined()) {
      const Value owners = beam_owners(given.cache_indirection, heads.key.dim(0), past_length, total);
      heads.key = follow_beams(heads.key, owners);
      heads.value = follow_beams(heads.value, owners);
      given.attention_bias = bias_for_beams(given.attention_bias, given.cache_indirection.dim(1),
                                            past_length > 0 && eq(heads.query.dim(2), 1));
    }
  } else if (given.past_keys.defined()) {
    past_length = given.past_keys.dim(2);
    present.key = heads.key = concat({given.past_keys, heads.key}, 2);
    present.value = heads.value = concat({given.past_values, heads.value}, 2);
  }
  const Value scores = masked_scores(node, heads, past_length, given.mask, given.attention_bias);
  // ONNX Runtime marks the keys that lie ahead with the lowest float, not with minus infinity.
  const Value qk = node.flag("unidirectional") ? max(scores, std::numeric_limits<float>::lowest()) : scores;
  return {mix(scores, heads.value), present.key, present.value, qk};
}

Values multi_head_attention(OnnxNode& node) {
  return attend_with_past(node, multi_head_inputs(node, 3), decoder_inputs(node, 4));
}

/// MultiHeadAttention for one token, over either a shared buffer or the encoder's heads.
Values decoder_masked_attention(OnnxNode& node) {
  if (!node.has_input(1)) refuse_gpu_option("a query with the key and value packed into it");
  const DecoderInputs given = decoder_inputs(node, 3);
  const bool shares_buffer = node.flag("past_present_share_buffer");
  if (!given.past_keys.defined()) {
    expect_rank(node.input(1), 4, "the key, without past_key,");
  } else if (!shares_buffer || !given.past_length.defined()) {
    refuse_malformed("past_key needs past_present_share_buffer and past_sequence_length");
  }
  if (node.has_input(8)) {
    const Value indirection = given.cache_indirection;
    const Expr stated = node.graph().size_at(single(node.input(8), "beam_width"), 0);
    const Expr beams = indirection.defined() ? expect_rank(indirection, 3, "cache_indirection").dim(1) : 1;
    node.graph().require(eq(stated, beams), "beam_width is {}, but cache_indirection is for {}",
                         {stated, beams});
  }
  node.ignore<int64_t>("output_qk");  // the node's outputs say the same
  require_shape(node.input(0), {any_size, 1, any_size}, "the query");
  return attend_with_past(node, multi_head_inputs(node, 10), given);
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.Attention", projecting_attention},
    {"com.microsoft.DecoderMaskedMultiHeadAttention", decoder_masked_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
});

}  // namespace

OperatorFamily contrib_attention_operators() { return {"ONNX Runtime's attention operators", operators}; }

}  // namespace ingot
