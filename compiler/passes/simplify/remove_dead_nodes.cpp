#include <algorithm>
#include <ranges>

#include "compiler/passes/passes.hpp"

namespace ingot {

Changes remove_dead_nodes(Graph& graph, const PassContext&) {
  std::vector<bool> is_live(graph.values.size());
  for (const Port& output : graph.outputs) is_live[output.value] = true;
  const auto is_needed = [&](const Node& node) {
    return node.is_plan_step() ||
           std::ranges::any_of(node.outputs, [&](ValueId value) { return is_live[value]; });
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!is_needed(node)) continue;
    for (const ValueId input : node.inputs) is_live[input] = true;
  }
  Changes changes;
  for (const Node& node : graph.nodes) {
    if (!is_needed(node)) changes.push_back({Change::Kind::dead, node.origin});
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !is_needed(node); });
  for (size_t value = 0; value < is_live.size(); ++value) {
    if (!is_live[value]) graph.values[value].constant.reset();
  }
  return changes;
}

}  // namespace ingot
