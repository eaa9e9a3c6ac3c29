#include <algorithm>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {

Changes hoist_size_checks(Graph& graph, const PassContext&) {
  const auto changing = changing_sizes(graph);
  const auto is_barrier = [&](const Node& node) {
    const auto* assign = node.as<primitive::Assign>();
    if (assign == nullptr) return node.is_plan_step() && !node.is<primitive::Require>();
    return !node.outputs.empty() ||
           std::ranges::any_of(assign->sizes, [&](Expr size) { return changing.contains(size); });
  };
  // From each barrier to the next, the steps only concern sizes.
  for (auto first = graph.nodes.begin(); first != graph.nodes.end();) {
    const auto last = std::find_if(first + 1, graph.nodes.end(), is_barrier);
    std::ranges::stable_partition(first, last, &Node::is_plan_step);
    first = last;
  }
  return {};
}

}  // namespace ingot
