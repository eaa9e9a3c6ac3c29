//   (conv(x, w) + b) * s + t   ->   conv(x, w * s) + (b * s + t)
#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// A value that nothing else uses, and that equals product + bias.
struct Layer {
  Node product;
  Value weights;
  const Tensor* given = nullptr;  ///< the constant that the weights were made of
  Value bias;                     ///< may be undefined
  bool is_scaled = false;
  std::vector<size_t> absorbed;  ///< the origins of the steps since it was last emitted
};

/// Whether `operand`, broadcast to the result of `product`, which has `rank`, changes with the channel alone.
bool is_per_channel(const Shape& operand, const Node& product, size_t rank) {
  Shape others = concatenated(Shape(rank - operand.size(), 1), operand);
  others[product.is<primitive::Conv>() ? 1 : rank - 1] = 1;
  return others == Shape(rank, 1);
}

/// Zero or infinity times a sum is not the sum of the products, nor need it be near overflow. And weights
/// that count something must stay as they are.
bool can_absorb(const Tensor& weights, const Tensor& factors) {
  const auto is_moderate = [](float number) { return std::abs(number) < 1e10F; };
  const auto values = weights.elements<float>();
  return std::ranges::all_of(factors.elements<float>(),
                             [&](float factor) { return factor != 0 && is_moderate(factor); }) &&
         !gives_exact_sums(values) && std::ranges::all_of(values, is_moderate);
}

Value emit(Builder& builder, const Layer& layer) {
  Node product = layer.product;
  product.inputs[1] = layer.weights.id();
  const Value result(builder, append_node(builder.graph(), product, builder.graph()[product.output()].type));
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

Changes fold_batch_norms(Graph& graph, const PassContext&) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<const Tensor*> sources(uses.size());  // of each constant, and of each transpose of one
  for (size_t value = 0; value < uses.size(); ++value) {
    if (const auto& constant = graph.values[value].constant) sources[value] = &*constant;
  }
  std::unordered_map<ValueId, Layer> layers;
  Changes changes;

  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (node.is_plan_step())
      layers.clear();  // a product must not move into a loop, or past a change of sizes
    if (!node.definition.defined() || node.definition.dtype() != DType::float32) return std::nullopt;
    const bool is_private = uses[node.output()] == 1;
    const auto source = [&](ValueId value) { return value < std::ssize(sources) ? sources[value] : nullptr; };
    if (node.is<primitive::Transpose>()) sources[node.output()] = source(node.inputs[0]);
    if (node.is<primitive::Conv, primitive::MatMul>() && is_private && source(node.inputs[1]) != nullptr &&
        node.inputs[0] != node.inputs[1]) {
      layers.emplace(node.output(), Layer{node, {builder, node.inputs[1]}, source(node.inputs[1])});
    }

    const auto sum = match_with_constant(graph, node, Op::add);
    const auto match = sum ? sum : match_with_constant(graph, node, Op::mul);
    if (!match || !layers.contains(match->variable)) return std::nullopt;
    Layer layer = std::move(layers.at(match->variable));
    const Value operand(builder, match->constant);
    if (!is_per_channel(operand.shape(), layer.product, graph.shape(node.output()).size()))
      return std::nullopt;
    if (sum) {
      layer.bias = layer.bias.defined() ? layer.bias + operand : operand;
    } else if (can_absorb(*layer.given, *operand.constant())) {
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
    const auto result = layer.is_scaled ? std::optional(emit(builder, layer)) : std::nullopt;
    if (is_private) layers.emplace(result ? result->id() : node.output(), std::move(layer));
    return result;
  });
  return clean_up(graph, std::move(changes));
}

}  // namespace ingot
