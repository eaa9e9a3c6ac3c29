//   (conv(x, w) + b) * s + t   ->   conv(x, w * s) + (b * s + t)
#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// A value that nothing else uses, and that equals product + bias.
struct Layer {
  Node product;
  Value weights;
  Value bias;  ///< may be undefined
  bool is_scaled = false;
  std::vector<size_t> absorbed;  ///< the origins of the steps since it was last emitted

  [[nodiscard]] size_t channel_axis(const Graph& graph) const {
    return product.is<primitive::Conv>() ? 1 : graph.shape(product.output()).size() - 1;
  }
};

/// Zero or infinity times a sum is not the sum of the products, nor need it be near overflow.
bool is_moderate(const Tensor& factors) {
  return std::ranges::all_of(factors.elements<float>(),
                             [](float factor) { return factor != 0 && std::abs(factor) < 1e10F; });
}

Value emit(Builder& builder, const Layer& layer) {
  Graph& graph = builder.graph();
  Node product = layer.product;
  product.inputs[1] = layer.weights.id();
  product.outputs = {graph.add_value(graph[product.output()].type)};
  graph.nodes.push_back(product);
  const Value result(builder, product.output());
  return layer.bias.defined() ? result + layer.bias : result;
}

Layer scaled(Layer layer, Value factors) {
  Shape along_filters(layer.weights.rank(), 1);
  (layer.product.is<primitive::Conv>() ? along_filters.front() : along_filters.back()) =
      element_count(factors.shape());
  layer.weights = layer.weights * reshape(factors, along_filters);
  if (layer.bias.defined()) layer.bias = layer.bias * factors;
  layer.is_scaled = true;
  return layer;
}

}  // namespace

Changes fold_batch_norms(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<bool> is_fixed(uses.size());  // a constant, or a transpose of one
  for (size_t value = 0; value < uses.size(); ++value) {
    is_fixed[value] = graph.values[value].constant.has_value();
  }
  std::unordered_map<ValueId, Layer> layers;
  Changes changes;

  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<ValueId> {
    if (node.is_plan_step())
      layers.clear();  // a product must not move into a loop, or past a change of sizes
    if (!node.definition.defined() || node.definition.dtype() != DType::float32) return std::nullopt;
    const bool is_private = uses[node.output()] == 1;
    const auto fixed = [&](ValueId value) { return value < std::ssize(is_fixed) && is_fixed[value]; };
    if (node.is<primitive::Transpose>()) is_fixed[node.output()] = fixed(node.inputs[0]);
    if (node.is<primitive::Conv, primitive::MatMul>() && is_private && fixed(node.inputs[1]) &&
        node.inputs[0] != node.inputs[1]) {
      layers.emplace(node.output(), Layer{node, {builder, node.inputs[1]}});
    }

    const auto sum = match_with_constant(graph, node, Op::add);
    const auto match = sum ? sum : match_with_constant(graph, node, Op::mul);
    if (!match || !layers.contains(match->variable)) return std::nullopt;
    Layer layer = std::move(layers.at(match->variable));
    const Value operand(builder, match->constant);
    if (!varies_only_along(operand.shape(), graph.shape(node.output()).size(), layer.channel_axis(graph))) {
      return std::nullopt;
    }
    if (sum) {
      layer.bias = layer.bias.defined() ? layer.bias + operand : operand;
    } else if (is_moderate(*operand.constant())) {
      layer = scaled(std::move(layer), operand);
    } else {
      return std::nullopt;
    }
    layer.absorbed.push_back(node.origin);
    if (layer.is_scaled) {
      for (const size_t origin : std::exchange(layer.absorbed, {})) {
        changes.push_back({Change::Kind::in_weights, origin, layer.product.origin});
      }
    }
    // What this makes of the earlier steps is dead, and goes with the next clean-up.
    const auto result = layer.is_scaled ? std::optional(emit(builder, layer).id()) : std::nullopt;
    if (is_private) layers.emplace(result.value_or(node.output()), std::move(layer));
    return result;
  });
  return clean_up(graph, std::move(changes));
}

}  // namespace ingot
