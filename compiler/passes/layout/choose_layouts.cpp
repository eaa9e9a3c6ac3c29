#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

using Layout = std::vector<int64_t>;

Layout channels_last(size_t rank) {
  Layout layout = first_integers(rank);
  std::rotate(layout.begin() + 1, layout.begin() + 2, layout.end());
  return layout;
}

/// The read that matters most: of the largest tensor, and preferably one whose layout was chosen for a
/// reason.
std::optional<Expr> main_read(const Graph& graph, const Node& node, const std::vector<bool>& is_fixed) {
  std::optional<Expr> best;
  std::pair<int64_t, bool> best_weight;
  for_each(Op::element, node.definition, [&](Expr read) {
    const ValueId id = node.inputs[read->payload.integer];
    const ValueInfo& input = graph[id];
    const std::pair weight{is_fixed[id] ? 0 : estimate(element_count(input.type.shape)),
                           !is_row_major(input)};
    if (!best || weight > best_weight) std::tie(best, best_weight) = std::pair(read, weight);
  });
  return best;
}

/// The order of the output's axes in which the main input is read as it lies in memory.
Layout inherited_layout(const Graph& graph, const Node& node, const std::vector<bool>& is_fixed) {
  const Exprs axes = axis_counters(graph.shape(node.output()));
  Layout layout = first_integers(axes.size());
  const auto read = main_read(graph, node, is_fixed);
  if (!read) return layout;
  const Layout& source = graph[node.inputs[(*read)->payload.integer]].layout;

  // An axis that the read does not follow, as in a broadcast, stays next to the one before it.
  std::vector<int64_t> depths(axes.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    depths[axis] = axis > 0 ? depths[axis - 1] : -1;
    for (size_t depth = source.size(); axes[axis] != 0 && depth-- > 0;) {
      if (depends_on((*read)[source[depth]], axes[axis])) depths[axis] = static_cast<int64_t>(depth);
    }
  }
  std::ranges::sort(layout, {}, [&](int64_t axis) { return std::pair(depths[axis], axis); });
  return layout;
}

/// A product that is only transposed, as attention's heads are, is written in the transposed order if its
/// columns stay innermost.
Layout product_layout(size_t rank, const Node* only_user) {
  const auto* transpose = only_user != nullptr ? only_user->as<primitive::Transpose>() : nullptr;
  return transpose != nullptr && transpose->order.back() + 1 == static_cast<int64_t>(rank)
             ? transpose->order
             : first_integers(rank);
}

}  // namespace

Changes choose_layouts(Graph& graph, const PassContext&) {
  const std::vector<int> uses = count_uses(graph);
  const std::vector<bool> is_fixed = fixed_values(graph);
  std::vector<Node> old = std::exchange(graph.nodes, {});
  std::vector<const Node*> only_user(uses.size());
  std::vector<bool> needs_row_major(uses.size());
  for (const Node& node : old) {
    for (const ValueId input : node.inputs) {
      if (uses[input] == 1) only_user[input] = &node;
      if (!node.definition.defined()) needs_row_major[input] = true;
    }
  }
  for (const Port& output : graph.outputs) needs_row_major[output.value] = true;

  // The copy fuses into the kernel before it, so it costs a second store at most.
  std::unordered_map<ValueId, ValueId> row_major_copies;
  const auto use_copy = [&](ValueId& value) {
    if (const auto copy = row_major_copies.find(value); copy != row_major_copies.end()) value = copy->second;
  };
  for (Node& node : old) {
    if (!node.definition.defined()) std::ranges::for_each(node.inputs, use_copy);
    graph.nodes.push_back(node);
    if (!node.definition.defined() || node.is<primitive::Copy>()) continue;
    ValueInfo& output = graph[node.output()];
    const size_t rank = output.type.shape.size();
    if (node.is<primitive::Conv>()) {
      output.layout = channels_last(rank);
    } else if (node.is<primitive::MatMul>()) {
      output.layout = product_layout(rank, only_user[node.output()]);
    } else if (!is_fixed[node.output()]) {
      output.layout = inherited_layout(graph, node, is_fixed);
    }
    if (needs_row_major[node.output()] && !is_row_major(output)) {
      graph.nodes.push_back(copy_node(graph, node.output(), node.origin));
      row_major_copies[node.output()] = graph.nodes.back().output();
    }
  }
  for (Port& output : graph.outputs) use_copy(output.value);
  return {};
}

}  // namespace ingot
