#include <algorithm>

#include "compiler/graph/size_variables.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {

void hoist_size_checks(Graph& graph) {
  const auto changing = changing_sizes(graph);
  const auto only_concerns_sizes = [&](const Node& node) {
    const auto* assign = node.as<primitive::Assign>();
    if (assign == nullptr) return node.is<primitive::Require>();
    return node.outputs.empty() &&
           std::ranges::none_of(assign->sizes, [&](Expr size) { return changing.contains(size); });
  };
  const auto is_barrier = [&](const Node& node) { return node.is_plan_step() && !only_concerns_sizes(node); };
  for (auto begin = graph.nodes.begin(); begin != graph.nodes.end();) {
    const auto end = std::find_if(begin, graph.nodes.end(), is_barrier);
    std::stable_partition(begin, end, only_concerns_sizes);
    begin = end == graph.nodes.end() ? end : end + 1;
  }
}

}  // namespace ingot
