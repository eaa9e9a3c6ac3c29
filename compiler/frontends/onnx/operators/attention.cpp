#include "compiler/frontends/onnx/operators/attention.hpp"

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/indexing.hpp"

namespace ingot {
namespace {

Value heads_input(const OnnxNode& node, size_t position, std::string_view count) {
  const Value x = node.input(position);
  if (x.rank() != 4) return split_heads(x, count_attr(node, count));
  if (const int64_t stated = node.attr(count, 0); stated != 0) {
    node.graph().require_equal(x.dim(1), stated,
                               fmt::format("the heads of input {} and {}", position, count));
  }
  return x;
}

/// How far a query sees to one side of its own position, if there is a limit.
std::optional<int64_t> reach_of(const OnnxNode& node, std::string_view name) {
  const int64_t reach = node.attr(name, -1);
  if (reach < -1) refuse("{} is {}, but must be -1 or more", name, reach);
  return reach < 0 ? std::nullopt : std::optional(std::min(reach, largest_size));
}

Values attention(OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  if (node.has_input(4) != node.has_input(5)) refuse("past_key and past_value must be given together");
  const auto with_past = [&](size_t position) {
    const Value current = heads_input(node, position, "kv_num_heads");
    return node.has_input(position + 3) ? concat({node.input(position + 3), current}, 2) : current;
  };
  Heads heads{.key = with_past(1), .value = with_past(2)};
  heads.query = heads_input(node, 0, "q_num_heads");
  AttentionOptions options{.scale = node.find_attr<float>("scale"),
                           .softcap = node.attr("softcap", 0.0F),
                           .mask = node.find_input(3),
                           .may_mask_be_short = node.opset() >= 24,
                           .left_reach = reach_of(node, "left_window_size"),
                           .right_reach = reach_of(node, "right_window_size"),
                           .has_softmax_of_doubles = node.attr("softmax_precision", dtype) == DType::float64,
                           .scores_all_keys = node.has_output(3)};
  if (node.flag("is_causal")) options.right_reach = 0;
  if (node.has_input(4)) options.first_position = node.input(4).dim(2);
  if (node.has_input(6)) {
    options.key_counts =
        require_shape(integers(node.input(6), "nonpad_kv_seqlen"), {heads.query.dim(0)}, "nonpad_kv_seqlen");
  }
  const Values results = attention(heads, options);
  const Value y = cast(dtype, results[0]);
  const Value stage = results[1 + attr_between(node, "qk_matmul_output_mode", 0, 3)];
  return {node.input(0).rank() == 4 ? y : merge_heads(y), heads.key, heads.value, cast(dtype, stage)};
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

std::string update_rule(const OnnxNode& node) {
  choice_index(node, "update_rule", {"gated_delta", "gated", "delta", "linear"});
  return node.attr("update_rule", "gated_delta");
}

Values linear_attention(OnnxNode& node) {
  const int64_t query_heads = count_attr(node, "q_num_heads");
  const int64_t key_heads = count_attr(node, "kv_num_heads");
  const auto own_count = find_count(node, "v_num_heads");
  const int64_t heads = own_count.value_or(key_heads);
  if (query_heads % key_heads != 0 || heads % key_heads != 0 || (own_count && query_heads != key_heads)) {
    refuse("{} query heads, {} key heads and {} value heads do not go together", query_heads, key_heads,
           heads);
  }
  const std::string rule = update_rule(node);
  if (node.has_input(4) != rule.starts_with("gated")) {
    refuse("decay must be given for the gated rules, and only for those");
  }
  if (node.has_input(5) != rule.ends_with("delta")) {
    refuse("beta must be given for the delta rules, and only for those");
  }
  return attend_linearly(node, {split_heads(node.input(0), query_heads),
                                split_heads(node.input(1), key_heads), split_heads(node.input(2), heads)});
}

Value rotary_embedding(OnnxNode& node) {
  const Value heads = as_real(heads_input(node, 0, "num_heads"));
  const auto stated = find_count(node, "rotary_embedding_dim");
  const Expr width = stated ? *stated : heads.dim(3);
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

std::optional<float> nonzero_scale(const OnnxNode& node) {
  const auto scale = node.find_attr<float>("scale");
  return scale == 0 ? std::nullopt : scale;
}

void refuse_gpu_option(std::string_view option) {
  throw Error(
      fmt::format("{} is not supported, and ONNX Runtime does not compute it on a CPU either", option),
      "export or optimise the model for a CPU");
}

Values attend_linearly(const OnnxNode& node, const Heads& heads) {
  const auto single_precision = [](Value x) { return cast(DType::float32, as_real(x)); };
  const std::string rule = update_rule(node);
  node.ignore<int64_t>("chunk_size");  // a hint for tuning

  LinearAttention x{
      .heads = {single_precision(heads.query), single_precision(heads.key), single_precision(heads.value)},
      .scale = nonzero_scale(node),
      .keeps_history = node.has_output(2)};
  if (node.has_input(3)) x.state = single_precision(node.input(3));
  if (rule.starts_with("gated")) x.decay = split_heads(single_precision(node.input(4)), heads.value.dim(1));
  if (rule.ends_with("delta")) x.rate = single_precision(node.input(5));
  Values outputs = linear_attention(x);
  outputs[0] = merge_heads(outputs[0]);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = cast(node.input(i > 0 && node.has_input(3) ? 3 : 0).dtype(), outputs[i]);
  }
  return outputs;
}

OperatorFamily attention_operators() { return {"Attention", operators}; }

}  // namespace ingot
