#include <algorithm>
#include <ranges>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/quantized/narrow_codes.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

std::optional<QuantizedTensor> dequantized_by(const Graph& graph, const Node& node, const WeightUse& use) {
  const auto is_constant = [&](ValueId input) { return graph[input].constant.has_value(); };
  const auto* granularity = node.as<primitive::Dequantize>();
  if (granularity == nullptr || !use.is_only_weights() || !std::ranges::all_of(node.inputs, is_constant)) {
    return std::nullopt;
  }
  const Tensor& codes = *graph[node.inputs[0]].constant;
  QuantizedTensor tensor{codes, {}, 0, *graph[node.inputs[1]].constant, *graph[node.inputs[2]].constant};
  const bool are_floats = codes.dtype() == DType::bfloat16;  // narrow ones, decoded
  if ((size_of(codes.dtype()) != 1 && !are_floats) || node.definition.dtype() == DType::float64)
    return std::nullopt;
  if (tensor.scales.size() == 1 && tensor.zeros.size() == 1) {
    tensor.depth_axes = axes_besides(use.column_axis().value_or(0), codes.shape().size());
  } else if (granularity->block_size == 0) {
    tensor.depth_axes = axes_besides(granularity->axis, codes.shape().size());
  } else {
    tensor.depth_axes = {granularity->axis};
    tensor.block = granularity->block_size;
  }
  if (!is_worth_narrow_codes(codes.shape(), tensor.depth_axes)) return std::nullopt;
  if (!are_floats) return tensor;
  const std::optional<FloatCodes> floats = as_float_codes(codes);
  if (!floats) return std::nullopt;
  tensor.codes = floats->codes;
  tensor.levels = floats->levels;
  return tensor;
}

/// Folds what the Dequantize nodes of weights read, such as a transpose of the codes, or quantized scales.
Changes fold_operands(Graph& graph, const std::vector<WeightUse>& uses) {
  const auto gives_weights = [&](const Node& node) {
    return node.is<primitive::Dequantize>() && uses[node.output()].is_only_weights();
  };
  std::vector<bool> is_wanted(uses.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.definition.defined() && (is_wanted[node.output()] || gives_weights(node))) {
      for (const ValueId input : node.inputs) is_wanted[input] = true;
    }
  }
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    const bool may_fold = node.definition.defined() && is_wanted[node.output()] && !gives_weights(node);
    const auto results = may_fold ? fold(graph, node) : std::nullopt;
    if (!results) return std::nullopt;
    changes.push_back({Change::Kind::folded, node.origin});
    return builder.constant(results->front());
  });
  return changes;
}

}  // namespace

Changes keep_weights_quantized(Graph& graph, const PassContext&) {
  if (std::ranges::none_of(graph.nodes, &Node::is<primitive::Dequantize>)) return {};
  const std::vector<WeightUse> uses = weight_uses(graph);
  Changes changes = fold_operands(graph, uses);
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    const auto tensor =
        node.definition.defined() ? dequantized_by(graph, node, uses[node.output()]) : std::nullopt;
    return tensor ? std::optional(quantized_weights(builder, *tensor, node.definition.dtype()))
                  : std::nullopt;
  });
  remove_dead_nodes(graph);
  return changes;
}

Changes keep_weights_half(Graph& graph, const PassContext& context) {
  const Target& target = context.target;
  std::vector<DType> halves;  // that the model uses
  for (const ValueInfo& value : graph.values) {
    if (is_half(value.type.dtype) && std::ranges::count(halves, value.type.dtype) == 0) {
      halves.push_back(value.type.dtype);
    }
  }
  if (halves.empty()) return {};
  const std::vector<WeightUse> uses = weight_uses(graph);
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (!is_widening(graph, node) || !graph[node.inputs[0]].constant) return std::nullopt;
    if (!uses[node.output()].is_packed_by(target)) return std::nullopt;
    return builder.constant(rounded_to(DType::float32, *graph[node.inputs[0]].constant));
  });
  replace_weights(graph, [&](Builder& builder, Value weights, const WeightUse& use) -> std::optional<Value> {
    if (weights.dtype() != DType::float32 || use.is_packed_by(target)) return std::nullopt;
    for (const DType half : halves) {
      if (auto narrow = held_exactly(half, *weights.constant())) return widened_constant(builder, *narrow);
    }
    return std::nullopt;
  });
  return remove_dead_nodes(graph);
}

}  // namespace ingot
