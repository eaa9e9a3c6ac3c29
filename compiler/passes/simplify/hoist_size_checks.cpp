#include <algorithm>
#include <utility>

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
  std::vector<Node> kernels;  // since the last barrier
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (is_barrier(node)) std::ranges::move(std::exchange(kernels, {}), std::back_inserter(graph.nodes));
    (node.is_plan_step() ? graph.nodes : kernels).push_back(std::move(node));
  }
  std::ranges::move(kernels, std::back_inserter(graph.nodes));
  return {};
}

}  // namespace ingot
