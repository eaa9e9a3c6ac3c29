#include "compiler/passes/quantize/weight_uses.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

constexpr int64_t unknown_axis = -1;

void add_axis(WeightUse& use, int64_t axis) {
  if (std::ranges::count(use.column_axes, axis) == 0) use.column_axes.push_back(axis);
}

/// The axis of input `slot` that a formula indexes by data, if it reads the input in only that way.
std::optional<int64_t> looked_up_axis(const Node& node, size_t slot) {
  if (!node.is<primitive::Formula>() || !node.definition.defined() || node.definition->contains(Op::reduce)) {
    return std::nullopt;
  }
  std::vector<int64_t> axes;
  int reads = 0;
  for_each(Op::element, node.definition, [&](Expr read) {
    if (read->payload.integer != static_cast<int64_t>(slot)) return;
    ++reads;
    for (int64_t axis = 0; axis < std::ssize(read->operands); ++axis) {
      if (read[axis]->contains(Op::element)) axes.push_back(axis);
    }
  });
  return reads == 1 && axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

/// The axis of the input that is `axis` of a view or widening.
int64_t axis_behind(const Node& node, const Shape& shape, int64_t axis) {
  if (axis == unknown_axis || node.is<primitive::Map>()) return axis;
  const Exprs& indices = node.definition->operands;
  const auto found = std::ranges::find(indices, axis_counters(shape)[axis]);
  return found == indices.end() ? unknown_axis : found - indices.begin();
}

void note_read(const Graph& graph, const Node& node, size_t slot, WeightUse& use) {
  const auto rank = std::ssize(graph.shape(node.inputs[slot]));
  if (node.is<primitive::MatMul>()) {
    (slot == 0 ? use.by_left : use.by_product) = true;
    add_axis(use, rank - (slot == 0 ? 2 : 1));
  } else if (node.is<primitive::Conv>() && slot == 1) {
    use.by_product = true;
    add_axis(use, 0);
  } else if (const auto axis = looked_up_axis(node, slot)) {
    use.by_lookup = true;
    add_axis(use, *axis);
  } else {
    use.by_other = true;
  }
}

}  // namespace

std::optional<int64_t> WeightUse::column_axis() const {
  return column_axes.size() == 1 && column_axes[0] != unknown_axis ? std::optional(column_axes[0])
                                                                   : std::nullopt;
}

std::vector<WeightUse> weight_uses(const Graph& graph) {
  std::vector<WeightUse> uses(graph.values.size());
  for (const Port& output : graph.outputs) uses[output.value].by_other = true;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.inputs.size() != 1 || !(node.is_view() || is_widening(graph, node))) {
      for (size_t slot = 0; slot < node.inputs.size(); ++slot)
        note_read(graph, node, slot, uses[node.inputs[slot]]);
      continue;
    }
    const WeightUse& later = uses[node.output()];
    WeightUse& use = uses[node.inputs[0]];
    use.by_product |= later.by_product;
    use.by_left |= later.by_left;
    use.by_lookup |= later.by_lookup;
    use.by_other |= later.by_other;
    use.is_rearranged |= later.is_rearranged || !(node.is<primitive::Transpose, primitive::Map>() ||
                                                  node.definition->contains(Op::size));
    for (const int64_t axis : later.column_axes)
      add_axis(use, axis_behind(node, graph.shape(node.output()), axis));
  }
  return uses;
}

void replace_weights(Graph& graph,
                     const std::function<std::optional<Value>(Builder&, Value, const WeightUse&)>& replace) {
  const std::vector<WeightUse> uses = weight_uses(graph);
  std::vector<ValueId> current = first_integers(uses.size());
  std::vector<Node> old = std::exchange(graph.nodes, {});
  Builder builder(graph);
  for (ValueId value = 0; value < std::ssize(uses); ++value) {
    if (!graph[value].constant || graph[value].constant->size() == 0 || !uses[value].is_only_weights())
      continue;
    if (const auto replacement = replace(builder, {builder, value}, uses[value])) {
      current[value] = replacement->id();
      graph[value].constant.reset();
    }
  }
  for (Node& node : old) {
    for (ValueId& input : node.inputs) input = current[input];
    graph.nodes.push_back(std::move(node));
  }
}

std::vector<bool> fixed_values(const Graph& graph) {
  std::vector<bool> is_fixed;
  for (const ValueInfo& value : graph.values) is_fixed.push_back(value.constant.has_value());
  for (const Node& node : graph.nodes) {
    if (node.is_view() || is_widening(graph, node) || node.is<primitive::QuantizedMatrix>()) {
      is_fixed[node.output()] = is_fixed[node.inputs[0]] && !node.definition->contains(Op::size);
    }
  }
  return is_fixed;
}

std::vector<int64_t> axes_besides(int64_t axis, size_t rank) {
  std::vector<int64_t> axes = first_integers(rank);
  std::erase(axes, axis);
  return axes;
}

}  // namespace ingot
