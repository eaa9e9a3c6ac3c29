#include "compiler/passes/quantize/weight_uses.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

constexpr int64_t unknown_axis = -1;

/// The axis of input `slot` that a formula indexes by data, if it reads the input in only that way.
std::optional<int64_t> looked_up_axis(const Node& node, size_t slot) {
  if (!node.is<primitive::Formula>() || node.definition->contains(Op::reduce)) return std::nullopt;
  Exprs reads = elements_read(node.definition);
  std::erase_if(reads, [&](Expr read) { return std::cmp_not_equal(read->payload.integer, slot); });
  const auto is_data = [](Expr index) { return index->contains(Op::element); };
  if (reads.size() != 1 || std::ranges::count_if(reads[0]->operands, is_data) != 1) return std::nullopt;
  return std::ranges::find_if(reads[0]->operands, is_data) - reads[0]->operands.begin();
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
    use.column_axes.insert(rank - (slot == 0 ? 2 : 1));
  } else if (node.is<primitive::Conv>() && slot == 1) {
    use.by_product = true;
    use.column_axes.insert(0);
  } else if (const auto axis = looked_up_axis(node, slot)) {
    use.by_lookup = true;
    use.column_axes.insert(*axis);
  } else {
    use.by_other = true;
  }
}

}  // namespace

std::optional<int64_t> WeightUse::column_axis() const {
  if (column_axes.size() != 1 || column_axes.contains(unknown_axis)) return std::nullopt;
  return *column_axes.begin();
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
      use.column_axes.insert(axis_behind(node, graph.shape(node.output()), axis));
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
