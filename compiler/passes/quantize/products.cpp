#include "compiler/passes/quantize/products.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/dequantized.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
#include "compiler/support/digest.hpp"

namespace ingot {
namespace {

/// A value that folding has left to its readers.
struct StoredWeights {
  ValueId constant = 0;
  bool is_transposed = false;
};

/// Whether the node's result is never negative, given the values that are known not to be.
bool is_rectified(const Node& node, const std::unordered_set<ValueId>& known) {
  const std::function<bool(Expr)> holds = [&](Expr part) {
    if (part.is(Op::constant)) return part->payload.real() >= 0;
    if (part.is(Op::element)) return known.contains(node.inputs[part->payload.integer]);
    if (part.is(Op::max)) return std::ranges::any_of(part->operands, holds);
    return part.is(Op::min) && std::ranges::all_of(part->operands, holds);
  };
  return (node.is<primitive::Map>() || node.is_view()) && is_float(node.definition.dtype()) &&
         holds(node.definition);
}

std::optional<WeightMatrix> weights_of(const Graph& graph, const Node& node, StoredWeights stored) {
  const Tensor& tensor = *graph[stored.constant].constant;
  if (tensor.size() == 0) return std::nullopt;
  if (const auto* convolution = node.as<primitive::Conv>()) return WeightMatrix(tensor, *convolution);
  if (tensor.shape().size() != 2) return std::nullopt;
  return WeightMatrix(tensor, stored.is_transposed ? 0 : 1);
}

}  // namespace

WeightMatrix::WeightMatrix(Tensor stored, int64_t column_axis)
    : WeightMatrix(std::move(stored), column_axis, 1) {}

WeightMatrix::WeightMatrix(Tensor filters, const primitive::Conv& convolution)
    : WeightMatrix(std::move(filters), 0, convolution.groups) {}

WeightMatrix::WeightMatrix(Tensor stored, int64_t column_axis, int64_t groups)
    : stored_(std::move(stored)),
      view_(stored_.shape(), axes_besides(column_axis, stored_.shape().size())),
      groups_(groups),
      taps_(checked_element_count(std::span(stored_.shape()).subspan(2))) {
  const std::array form{column_axis, depth(), groups_, taps_, std::ssize(stored_.shape())};
  digest_ = digest_of(stored_.bytes(), digest_of(std::as_bytes(std::span(form))));
}

std::vector<float> WeightMatrix::read(int64_t first, int64_t count) const {
  std::vector<float> result(count * depth());
  const auto copy = [&](const auto& element) {
    constexpr int64_t band = 16;  // whichever way the matrix lies, whole cache lines are read
    for (int64_t start = 0; start < depth(); start += band) {
      for (int64_t column = 0; column < count; ++column) {
        for (int64_t k = start; k < std::min(start + band, depth()); ++k)
          result[column * depth() + k] = element(view_.position(k, first + column));
      }
    }
  };
  if (stored_.dtype() == DType::float32) {
    copy([reals = stored_.elements<float>()](int64_t position) { return reals[position]; });
  } else {
    copy([&](int64_t position) { return static_cast<float>(stored_.real_at(position)); });
  }
  return result;
}

Value WeightedProduct::in_float() const {
  Graph& graph = input.builder().graph();
  return {input.builder(), append_node(graph, node, graph[node.output()].type)};
}

void settle_weights(Graph& graph) {
  clean_up(graph, keep_weights_quantized(graph));
  fold_nodes(graph, [&](const Node& node) {
    const bool turns_filters = node.is<primitive::Transpose>() && graph.shape(node.output()).size() > 2;
    return turns_filters ? fold(graph, node) : std::nullopt;
  });
  merge_common_nodes(graph, {});
  fold_batch_norms(graph, {});
  tie_tables(graph);
}

void rewrite_products(Graph& graph,
                      const std::function<std::optional<Value>(const WeightedProduct&)>& rewrite) {
  const std::vector<WeightUse> uses = weight_uses(graph);
  std::unordered_map<ValueId, StoredWeights> stored;
  for (ValueId value = 0; value < std::ssize(uses); ++value) {
    if (graph[value].constant) stored.emplace(value, StoredWeights{value});
  }
  std::unordered_set<ValueId> rectified;
  size_t basic_block = 0;

  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (ends_basic_block(node)) ++basic_block;
    if (!node.definition.defined() || node.inputs.empty()) return std::nullopt;
    if (is_rectified(node, rectified)) rectified.insert(node.output());
    if (const auto source = stored.find(node.inputs[0]); source != stored.end()) {
      const auto [constant, is_transposed] = source->second;
      const auto* transpose = node.as<primitive::Transpose>();
      const bool turns = transpose != nullptr && transpose->order == std::vector<int64_t>{1, 0};
      if (turns || is_widening(graph, node))
        stored.emplace(node.output(), StoredWeights{constant, is_transposed != turns});
      return std::nullopt;
    }
    if (!is_heavy(node) || node.definition.dtype() != DType::float32 || !stored.contains(node.inputs[1]))
      return std::nullopt;
    const StoredWeights source = stored.at(node.inputs[1]);
    std::optional<WeightMatrix> weights = weights_of(graph, node, source);
    if (!weights) return std::nullopt;
    WeightedProduct product{node,
                            {builder, node.inputs[0]},
                            std::move(*weights),
                            uses[source.constant].by_lookup,
                            rectified.contains(node.inputs[0]),
                            basic_block};
    // The size may be a free one that a check has settled.
    const Shape shape = with_entry(product.input.shape(), product.channel_axis(), product.weights.channels());
    if (shape != product.input.shape()) product.input = reshape(product.input, shape);
    return rewrite(product);
  });
}

Changes quantize_products(Graph& graph, const PassContext& context) {
  if (!context.quantizer) return {};
  settle_weights(graph);
  context.quantizer(graph);
  return clean_up(graph, fold_scales(graph, context));
}

}  // namespace ingot
