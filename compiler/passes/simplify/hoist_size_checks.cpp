#include <algorithm>
#include <iterator>
#include <utility>

#include "compiler/ir/graph/size_variables.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {

Changes hoist_size_checks(Graph& graph, const PassContext&) {
  const auto changing = changing_sizes(graph);
  const auto only_concerns_sizes = [&](const Node& node) {
    const auto* assign = node.as<primitive::Assign>();
    if (assign == nullptr) return node.is<primitive::Require>();
    return node.outputs.empty() &&
           std::ranges::none_of(assign->sizes, [&](Expr size) { return changing.contains(size); });
  };
  std::vector<Node> kernels;  // since the last step that a check may not pass
  const auto emit_kernels = [&] {
    std::ranges::move(kernels, std::back_inserter(graph.nodes));
    kernels.clear();
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.is_plan_step() && !only_concerns_sizes(node)) emit_kernels();
    (node.is_plan_step() ? graph.nodes : kernels).push_back(std::move(node));
  }
  emit_kernels();
  return {};
}

}  // namespace ingot
