#include "compiler/passes/patterns.hpp"

#include <ranges>

#include <utility>
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

bool is_heavy(const Node& node) {
  if (!node.is<primitive::MatMul, primitive::Conv>() || !node.definition.is(Op::reduce)) return false;
  bool has_only_bytes = true;
  for_each(Op::element, node.definition,
           [&](Expr read) { has_only_bytes = has_only_bytes && size_of(read.dtype()) == 1; });
  return node.definition.dtype() == (has_only_bytes ? DType::int32 : DType::float32);
}

bool is_widening(const Graph& graph, const Node& node) {
  const Expr definition = node.definition;
  return node.is<primitive::Map>() && definition.is(Op::cast) && definition.dtype() == DType::float32 &&
         definition[0].is(Op::element) && is_half(definition[0].dtype()) &&
         graph.shape(node.inputs[0]) == graph.shape(node.output());
}

std::optional<int64_t> innermost_axis(const Shape& shape, const std::vector<int64_t>& layout) {
  const auto found =
      std::find_if(layout.rbegin(), layout.rend(), [&](int64_t axis) { return shape[axis] != 1; });
  return found == layout.rend() ? std::nullopt : std::optional(*found);
}

std::optional<WithConstant> match_with_constant(const Graph& graph, const Node& node, Op op) {
  const auto* map = node.as<primitive::Map>();
  if (map == nullptr || !map->formula.is(op) || !map->formula[0].is(Op::element) ||
      !map->formula[1].is(Op::element)) {
    return std::nullopt;
  }
  WithConstant match{node.inputs[map->formula[0]->payload.integer],
                     node.inputs[map->formula[1]->payload.integer]};
  if (!graph[match.constant].constant) std::swap(match.variable, match.constant);
  if (!graph[match.constant].constant || graph.shape(match.variable) != graph.shape(node.output())) {
    return std::nullopt;
  }
  return match;
}

bool varies_only_along(const Shape& vector, size_t rank, size_t axis) {
  for (size_t i = 0; i < vector.size(); ++i) {
    if (vector[i] != 1 && rank - vector.size() + i != axis) return false;
  }
  return true;
}

Node copy_node(Graph& graph, ValueId source, size_t origin) {
  const TensorType type = graph[source].type;
  return {primitive::Copy{},
          {source},
          {graph.add_value(type)},
          element(0, type.dtype, axis_counters(type.shape)),
          origin};
}

void rewrite_nodes(Graph& graph,
                   const std::function<std::optional<ValueId>(Builder&, const Node&)>& rewrite) {
  std::vector<ValueId> current = first_integers(graph.values.size());
  Builder builder(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) input = current[input];
    builder.set_origin(node.origin);
    if (const auto replacement = rewrite(builder, node)) {
      current[node.output()] = *replacement;
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  for (Port& output : graph.outputs) output.value = current[output.value];
}

}  // namespace ingot
