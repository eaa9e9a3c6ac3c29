#include "compiler/passes/patterns.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

Exprs elements_read(Expr expr) {
  Exprs reads;
  for_each(Op::element, expr, [&](Expr read) { reads.push_back(read); });
  return reads;
}

std::vector<const Node*> only_users(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<const Node*> users(uses.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) users[input] = uses[input] == 1 ? &node : nullptr;
  }
  return users;
}

bool is_heavy(const Node& node) {
  if (!node.is<primitive::MatMul, primitive::Conv>() || !node.definition.is(Op::reduce)) return false;
  const bool has_only_bytes = std::ranges::all_of(elements_read(node.definition),
                                                  [](Expr read) { return size_of(read.dtype()) == 1; });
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

ValueId append_node(Graph& graph, Node node, TensorType type) {
  node.outputs = {graph.add_value(std::move(type))};
  return graph.nodes.emplace_back(std::move(node)).output();
}

ValueId append_copy(Graph& graph, ValueId source, size_t origin) {
  const TensorType& type = graph[source].type;
  const Expr read = element(0, type.dtype, axis_counters(type.shape));
  return append_node(graph, {primitive::Copy{}, {source}, {}, read, origin}, type);
}

void rewrite_nodes(Graph& graph, const std::function<std::optional<Value>(Builder&, const Node&)>& rewrite) {
  std::vector<ValueId> current = first_integers(graph.values.size());
  Builder builder(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) input = current[input];
    builder.set_origin(node.origin);
    if (const auto replacement = rewrite(builder, node)) {
      current[node.output()] = replacement->id();
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  for (Port& output : graph.outputs) output.value = current[output.value];
}

Changes fold_nodes(Graph& graph,
                   const std::function<std::optional<std::vector<Tensor>>(const Node&)>& results_of) {
  std::vector<int> uses = count_uses(graph);
  Changes changes;
  for (Node& node : std::exchange(graph.nodes, {})) {
    auto results = results_of(node);
    if (!results) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    changes.push_back({Change::Kind::folded, node.origin});
    for (size_t i = 0; i < results->size(); ++i) graph[node.outputs[i]].constant = std::move((*results)[i]);
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0) graph[input].constant.reset();
    }
  }
  return changes;
}

}  // namespace ingot
