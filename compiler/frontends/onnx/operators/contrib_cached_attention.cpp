// The attention operators of ONNX Runtime's model builders, which are told how much of their cache is filled.
#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/rearranging.hpp"
#include "compiler/ops/nn/cached_attention.hpp"
#include "compiler/ops/nn/normalization.hpp"

namespace ingot {
namespace {

/// The queries may come with the keys and values behind them, as further heads.
Heads grouped_heads(const OnnxNode& node) {
  const int64_t count = count_attr(node, "num_heads");
  const int64_t shared = count_attr(node, "kv_num_heads");
  const auto input = [&](size_t position, Expr heads) {
    return split_heads(as_real(node.input(position)), heads);
  };
  if (node.has_input(1)) return {input(0, count), input(1, shared), input(2, shared)};
  const Values parts = split(input(0, count + 2 * shared), 1, {count, shared, shared});
  return {parts[0], parts[1], parts[2]};
}

/// What both operators say in the same way. The cosines and sines are the two inputs from `tables` on.
CachedAttention basic_step(const OnnxNode& node, size_t tables) {
  CachedAttention step{.dtype = node.input(0).dtype(),
                       .past_keys = node.find_input(3),
                       .past_values = node.has_input(3) ? node.input(4) : Value(),
                       .scale = nonzero_scale(node),
                       .is_interleaved = node.flag("rotary_interleaved")};
  if (node.flag("do_rotary")) {
    step.cosines = node.input(tables);
    step.sines = node.input(tables + 1);
  }
  for (const size_t table : {tables, tables + 1}) node.ignore_input(table);  // without do_rotary
  return step;
}

Heads with_norms(const OnnxNode& node, const Heads& heads) {
  const float shared_epsilon = node.attr("qk_norm_epsilon", 1e-6F);
  const auto normalized = [&](Value x, size_t weight, std::string_view name) {
    const float epsilon = node.attr(name, shared_epsilon);
    if (!node.has_input(14) && !node.has_input(15)) return x;
    return divide_by_rms(x, {3}, epsilon).value * along_axis(as_real(node.input(weight)), x, 3);
  };
  return {normalized(heads.query, 14, "q_norm_epsilon"), normalized(heads.key, 15, "k_norm_epsilon"),
          heads.value};
}

enum class Scales : uint8_t { none, per_tensor, per_channel };

/// How the cache stores `heads`, from the attribute `kind` and the scales at `position`.
std::optional<CacheQuantization> quantization_of(const OnnxNode& node, Value heads, std::string_view kind,
                                                 size_t position) {
  const auto scales = choice_attr<Scales>(node, kind, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
  const int64_t bits = node.attr("kv_cache_bit_width", 0);
  if (scales == Scales::none) {
    if (bits != 0) refuse_malformed(fmt::format("kv_cache_bit_width is {}, but {} is NONE", bits, kind));
    node.ignore_input(position);
    return std::nullopt;
  }
  if (bits != 4 && bits != 8) {
    refuse_malformed(fmt::format("kv_cache_bit_width is {}, but must be 4 or 8", bits));
  }
  const Value scale = cast(DType::float32, float_input(node, position));
  const Shape shape = scales == Scales::per_channel ? Shape{heads.dim(1), 1, heads.dim(3)} : Shape();
  node.graph().require(eq(element_count(scale.shape()), element_count(shape)),
                       fmt::format("{} asks for {{}} scales, not {{}}", kind),
                       {element_count(shape), element_count(scale.shape())});
  return CacheQuantization{reshape(scale, shape), bits};
}

Values group_query_attention(OnnxNode& node) {
  const Heads heads = with_norms(node, grouped_heads(node));
  CachedAttention step = basic_step(node, 7);
  step.key_quantization = quantization_of(node, heads.key, "k_quant_type", 12);
  step.value_quantization = quantization_of(node, heads.value, "v_quant_type", 13);
  step.total_length = node.input(6);
  step.last_positions = node.input(5);
  step.lengths_name = "seqlens_k";
  step.token_counts = node.find_input(16);
  step.is_causal = node.flag("causal", true);
  step.slides = node.flag("sliding_window_cache");
  step.softcap = node.attr("softcap", 0.0F);
  step.bias = node.find_input(10);
  step.sinks = node.find_input(11);
  step.positions = node.find_input(9);
  if (node.has_input(16) && !step.is_causal) refuse_malformed("query_seqlens needs causal to be 1");
  if (node.attr("local_window_size", -1) >= 0) {
    if (!step.is_causal) refuse_malformed("local_window_size must be -1 where causal is 0");
    step.window = count_attr(node, "local_window_size");
  }
  if (step.slides && !step.window) refuse_malformed("sliding_window_cache needs a local_window_size");
  if (attr_between(node, "smooth_softmax", -1, 1) == 1 && !step.sinks.defined()) {
    step.sinks = zeros(node.graph(), heads.query.dtype(), {heads.query.dim(1)});
  }
  const int64_t stage = attr_between(node, "qk_output", 0, 2);
  if (stage != 0 && step.slides) refuse_gpu_option("qk_output with sliding_window_cache");

  const AttentionStep next = cached_attention(heads, step);
  const Values stages{Value(), next.scores, next.weights};
  return {merge_heads(next.result), next.keys, next.values, stages[stage]};
}

Values sparse_attention(OnnxNode& node) {
  CachedAttention step = basic_step(node, 9);
  step.total_length = node.input(7);
  step.last_positions = integer_input(node, 8) - 1;
  step.lengths_name = "key_total_sequence_lengths";
  step.block_mask = block_mask_from_rows(node.input(5), node.input(6));
  step.block_size = count_attr(node, "sparse_block_size");
  const AttentionStep next = cached_attention(grouped_heads(node), step);
  return {merge_heads(next.result), next.keys, next.values};
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.GroupQueryAttention", group_query_attention, Halves::keep},
    {"com.microsoft.SparseAttention", sparse_attention, Halves::keep},
});

}  // namespace

OperatorFamily contrib_cached_attention_operators() {
  return {"ONNX Runtime's attention over a cache", operators};
}

}  // namespace ingot
