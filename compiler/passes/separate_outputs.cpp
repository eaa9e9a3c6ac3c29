#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

void separate_outputs(Graph& graph) {
  std::vector<bool> is_free(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) is_free[output] = !node.is_plan_step();
  }
  for (Port& output : graph.outputs) {
    if (is_free[output.value]) {
      is_free[output.value] = false;
    } else {
      graph.nodes.push_back(copy_node(graph, output.value, 0));
      output.value = graph.nodes.back().output();
    }
  }
}

}  // namespace ingot
