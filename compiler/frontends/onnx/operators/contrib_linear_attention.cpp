// ONNX Runtime's LinearAttention, and the operators that its model builders put around it in a layer.
#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/nn/activation.hpp"
#include "compiler/ops/nn/convolution.hpp"
#include "compiler/ops/nn/normalization.hpp"

namespace ingot {
namespace {

void refuse_unless_default(const OnnxNode& node, std::string_view name, int64_t usual = 0) {
  if (const int64_t given = node.attr(name, usual); given != usual) {
    refuse_gpu_option(fmt::format("{} = {}", name, given));
  }
}

/// kv_num_heads counts the values' heads. The keys may have fewer, as wide as the queries'.
Values linear_attention(OnnxNode& node) {
  refuse_unless_default(node, "state_window");
  const int64_t query_heads = count_attr(node, "q_num_heads");
  const int64_t heads = count_attr(node, "kv_num_heads");
  if (query_heads % heads != 0 && heads % query_heads != 0) {
    refuse_malformed(fmt::format("{} query heads and {} value heads do not go together", query_heads, heads));
  }
  const Value query = split_heads(node.input(0), query_heads);
  const Expr key_heads = node.input(1).dim(-1) / max(query.dim(3), 1);
  node.graph().require(key_heads > 0 && eq(heads % max(key_heads, 1), 0),
                       "{} value heads cannot share {} key heads", {heads, key_heads});
  for (const size_t gate : {4, 5}) node.ignore_input(gate);  // where the update rule has no use for it
  const Values results = attend_linearly(
      node, {query, split_heads(node.input(1), key_heads), split_heads(node.input(2), heads)});
  return {results[0], results[1]};
}

/// LinearAttention's decay and beta, from their projections.
Values linear_attention_gate(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const auto per_head = [&](size_t position) { return along_axis(as_real(node.input(position)), x, -1); };
  const Value decay = per_head(2) * softplus(x + per_head(1));
  if (!node.has_input(3)) return {decay};
  return {decay, sigmoid(require_shape(as_real(node.input(3)), x.shape(), "b"))};
}

Value gated_rms_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Value scale = expect_rank(as_real(node.input(1)), 1, "the scale");
  const Value gate = require_shape(as_real(node.input(2)), x.shape(), "the gate");
  const Expr width = scale.dim(0);
  node.graph().require(width > 0 && eq(x.dim(-1) % max(width, 1), 0),
                       "a width of {} does not divide into heads of {}", {x.dim(-1), width});
  const Value heads =
      reshape(x, concatenated(part_of(x.shape(), 0, x.rank() - 1), {x.dim(-1) / width, width}));
  const Value normalized = divide_by_rms(heads, {x.rank()}, node.attr("epsilon", 1e-5F)).value * scale;
  const bool is_sigmoid = choice_index(node, "activation", {"silu", "swish", "sigmoid"}) == 2;
  return reshape(normalized, x.shape()) * (is_sigmoid ? sigmoid(gate) : swish(gate));
}

/// With channels_last, a tensor is [batch, positions, channels...].
Values causal_convolution(OnnxNode& node) {
  for (const std::string_view name :
       {"state_window", "state_length", "state_update_capacity", "input_channels", "input_channel_offset"}) {
    refuse_unless_default(node, name);
  }
  refuse_unless_default(node, "ndim", 1);
  refuse_unless_default(node, "state_channels_last", -1);
  const Value x = as_real(node.input(0));
  const bool is_channels_last = node.flag("channels_last");
  const auto channels_first = [&](Value given) {
    if (!is_channels_last || !given.defined()) return given;
    const Shape channels = part_of(given.shape(), given.axis(2));
    return swap_axes(reshape(given, {given.dim(0), given.dim(1), element_count(channels)}), 1, 2);
  };
  const auto as_given = [&](Value y) {
    return is_channels_last ? reshape(swap_axes(y, 1, 2), with_entry(x.shape(), 1, y.dim(2))) : y;
  };
  const Values results = causal_conv(channels_first(x), node.input(1), count_attr(node, "dilation", 1),
                                     channels_first(node.find_input(3)));
  const Value y = plus_bias(results[0], node, 2, 1);
  const bool is_activated = choice_index(node, "activation", {"none", "silu", "swish"}) != 0;
  return {as_given(is_activated ? swish(y) : y), as_given(results[1])};
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.CausalConvWithState", causal_convolution},
    {"com.microsoft.GatedRMSNorm", gated_rms_normalization},
    {"com.microsoft.LinearAttention", linear_attention, Halves::keep},
    {"com.microsoft.LinearAttentionGate", linear_attention_gate},
});

}  // namespace

OperatorFamily contrib_linear_attention_operators() { return {"ONNX Runtime's linear attention", operators}; }

}  // namespace ingot
