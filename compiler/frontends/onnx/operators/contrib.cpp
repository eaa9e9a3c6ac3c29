// The fused operators that ONNX Runtime's optimisers write. Here they come apart, for Ingot's own fusion to
// join.
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/quantization.hpp"
#include "compiler/ops/core/indexing.hpp"
#include "compiler/ops/nn/activation.hpp"
#include "compiler/ops/nn/normalization.hpp"

namespace ingot {
namespace {

constexpr float bert_epsilon = 1e-12F;

Value biased_input(const OnnxNode& node) { return plus_bias(as_real(node.input(0)), node, 1, -1); }

Value gelu(OnnxNode& node) { return exact_gelu(as_real(node.input(0))); }

Value bias_gelu(OnnxNode& node) { return exact_gelu(biased_input(node)); }

Value fast_gelu(OnnxNode& node) { return tanh_gelu(biased_input(node)); }

Value gemm_fast_gelu(OnnxNode& node) {
  return tanh_gelu(plus_bias(matmul(as_real(node.input(0)), node.input(1)), node, 2, -1));
}

Value quick_gelu(OnnxNode& node) { return swish(as_real(node.input(0)), node.attr("alpha", 1.702F)); }

Value bias_add(OnnxNode& node) { return biased_input(node) + node.input(2); }

Value bias_split_gelu(OnnxNode& node) {
  const Value x = biased_input(node);
  node.graph().require(eq(x.dim(-1) % 2, 0), "a width of {} cannot be halved", {x.dim(-1)});
  const Expr half = x.dim(-1) / 2;
  return slice(x, -1, 0, half) * exact_gelu(slice(x, -1, half, half));
}

Value sum_with_skip(const OnnxNode& node, size_t bias_position) {
  const Value x = as_real(node.input(0));
  const Value biased =
      node.has_input(bias_position) ? x + along_axis(as_real(node.input(bias_position)), x, -1) : x;
  return biased + broadcastable(as_real(node.input(1)), x.shape(), "skip");
}

/// The statistics stay float32, so these two narrow their other results themselves.
Values skip_layer_normalization(OnnxNode& node) {
  const Value total = sum_with_skip(node, 4);
  const Normalized normal = standardize(total, {-1}, node.attr("epsilon", bert_epsilon));
  const DType dtype = node.input(0).dtype();
  return {cast(dtype, scale_and_shift(normal.value, node, 2)), normal.mean, normal.inverse_deviation,
          cast(dtype, total)};
}

Values skip_rms_normalization(OnnxNode& node) {
  const Value total = sum_with_skip(node, 3);
  const Normalized normal = divide_by_rms(total, {-1}, node.attr("epsilon", bert_epsilon));
  const Value y = normal.value * along_axis(as_real(node.input(2)), total, -1);
  const DType dtype = node.input(0).dtype();
  const Value mean =
      map(normal.inverse_deviation, [](Expr x) { return cast(x.dtype(), 0); });  // none is taken off
  return {cast(dtype, y), mean, normal.inverse_deviation, cast(dtype, total)};
}

/// The standardized sum of the embeddings, each sample's length, and the sum itself. `as_floats` gets what
/// was taken from the table at an input's position.
Values embed(const OnnxNode& node, Value positions, const std::function<Value(size_t, Value)>& as_floats) {
  Builder& graph = node.graph();
  const Value words = expect_rank(node.input(0), 2, "input_ids");
  positions = positions.defined() ? broadcastable(positions, words.shape(), "position_ids")
                                  : iota(graph, words.dim(1));
  const auto rows = [&](size_t table, Value ids) {
    return as_floats(table, rows_at(node.input(table), ids));
  };
  Value total = rows(2, words);
  total = total + rows(3, positions);
  if (node.has_input(1)) total = total + rows(4, require_shape(node.input(1), words.shape(), "segment_ids"));
  const Value y = standardize(total, {-1}, node.attr("epsilon", bert_epsilon)).value;

  const Value mask = node.has_input(7) ? require_shape(node.input(7), words.shape(), "the mask") : Value();
  const Value lengths = compute(graph, {words.dim(0)}, [&](const Exprs& i) {
    if (!mask.defined()) return cast(DType::int32, 0);
    return sum(words.dim(1), [&](Expr word) { return cast(DType::int32, eq(mask(i[0], word), 1)); });
  });
  return {y, lengths, total};
}

Values embed_layer_normalization(OnnxNode& node) {
  node.ignore<int64_t>("mask_index_type");  // serves only ONNX Runtime's shape inference
  const Values results = embed(node, node.find_input(8), [](size_t, Value rows) { return as_real(rows); });
  return {scale_and_shift(results[0], node, 5), results[1], results[2]};
}

Values quantized_embed_layer_normalization(OnnxNode& node) {
  const auto as_floats = [&](size_t position, Value x) {
    return real_input(node, position + 6, position + 11, x);
  };
  const Values results = embed(node, {}, as_floats);
  const auto parameter = [&](size_t position) {
    return along_axis(as_floats(position, node.input(position)), results[0], -1);
  };
  return {results[0] * parameter(5) + parameter(6), results[1]};
}

Value normalize_groups(const OnnxNode& node, Value x) {
  const Value y = with_channels_first(x, node.flag("channels_last", true), [&](Value image) {
    const auto parameter = [&](size_t position) { return along_axis(node.input(position), image, 1); };
    return standardize_groups(image, count_attr(node, "groups"), node.attr("epsilon", 1e-5F)) * parameter(1) +
           parameter(2);
  });
  return node.flag("activation") ? swish(y) : y;
}

Value group_norm(OnnxNode& node) { return normalize_groups(node, as_real(node.input(0))); }

Values skip_group_norm(OnnxNode& node) {
  if (!node.flag("channels_last", true)) refuse("channels_last must be 1");
  const Value x = expect_rank(as_real(node.input(0)), 4, "the input");
  const Value skip = node.input(3).rank() == 2 ? unsqueeze(node.input(3), {1, 2}) : node.input(3);
  const Value total = plus_bias(x + broadcastable(skip, x.shape(), "skip"), node, 4, -1);
  return {normalize_groups(node, total), total};
}

Value fused_matmul(OnnxNode& node) {
  const auto operand = [&](size_t position, const std::string& name) {
    Value x = as_real(node.input(position));
    if (transposes(node, "transBatch" + name) && x.rank() > 2) x = move_axis(x, 0, -2);
    return transposes(node, "trans" + name) && x.rank() > 1 ? swap_axes(x, -2, -1) : x;
  };
  return matmul(operand(0, "A"), operand(1, "B")) * node.attr("alpha", 1.0F);
}

/// `parameter` gives the activation's alpha, beta or gamma, by its position.
Value activated(const OnnxNode& node, Value x, const std::function<float(size_t)>& parameter) {
  const std::string name = node.attr("activation", "");
  if (name.empty()) return x;
  if (name == "Relu") return max(x, 0);
  if (name == "Tanh") return tanh(x);
  if (name == "Sigmoid") return sigmoid(x);
  if (name == "Silu") return swish(x);
  if (name == "Softplus") return softplus(x);
  if (name == "Softsign") return softsign(x);
  if (name == "Elu") return elu(x, parameter(0));
  if (name == "Celu") return elu(x, parameter(0), parameter(0));
  if (name == "Selu") return parameter(2) * elu(x, parameter(0));
  if (name == "ThresholdedRelu") return thresholded_relu(x, parameter(0));
  if (name == "ScaledTanh") return scaled_tanh(x, parameter(0), parameter(1));
  if (name == "ParametricSoftplus") return parametric_softplus(x, parameter(0), parameter(1));
  if (name == "LeakyRelu") return leaky_relu(x, parameter(0));
  if (name == "Clip") return clamp(x, parameter(0), parameter(1));
  if (name == "HardSigmoid") return hard_sigmoid(x, parameter(0), parameter(1));
  if (name == "HardSwish") return hard_swish(x);
  refuse("the activation {} is not supported", in_quotes(name));
}

Value fused_gemm(OnnxNode& node) {
  constexpr std::array names{"activation_alpha", "activation_beta", "activation_gamma"};
  for (const char* name : names) node.ignore<float>(name);  // by an activation that has no such parameter
  return activated(node, find_operator("Gemm")->import(node)[0],
                   [&](size_t index) { return node.attr<float>(names.at(index)); });
}

Value fused_conv(OnnxNode& node) {
  Value y = find_operator("Conv")->import(node)[0];
  if (node.has_input(3)) y = y + require_shape(node.input(3), y.shape(), "Z");
  const auto parameters = node.attr("activation_params", std::vector<float>{});
  return activated(node, y, [&](size_t index) {
    if (index >= parameters.size()) refuse("the activation lacks a parameter in activation_params");
    return parameters[index];
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.BiasAdd", bias_add},
    {"com.microsoft.BiasGelu", bias_gelu},
    {"com.microsoft.BiasSplitGelu", bias_split_gelu},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
    {"com.microsoft.FastGelu", fast_gelu},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", gelu},
    {"com.microsoft.GemmFastGelu", gemm_fast_gelu},
    {"com.microsoft.GroupNorm", group_norm},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipGroupNorm", skip_group_norm},
    {"com.microsoft.SkipLayerNormalization", skip_layer_normalization, Halves::keep},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization, Halves::keep},
    {"com.microsoft.TransposeMatMul", fused_matmul},
});

}  // namespace

OperatorFamily contrib_operators() { return {"ONNX Runtime's fused operators", operators}; }

}  // namespace ingot
