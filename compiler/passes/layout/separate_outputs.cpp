#include "compiler/ir/graph/external_function.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

void separate_outputs(Graph& graph) {
  std::vector<bool> is_free(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool writes_anew = !node.is_plan_step() || (node.is<primitive::External>() && !runs_once(node));
    for (const ValueId output : node.outputs) is_free[output] = writes_anew;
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
