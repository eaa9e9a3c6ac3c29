#include "compiler/ir/graph/external_function.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

Changes separate_outputs(Graph& graph, const PassContext&) {
  std::vector<bool> is_free(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool writes_anew = !node.is_plan_step() || (node.is<primitive::External>() && !runs_once(node));
    for (const ValueId output : node.outputs) is_free[output] = writes_anew;
  }
  for (Port& output : graph.outputs) {
    const ValueId value = output.value;
    if (!is_free[value]) output.value = append_copy(graph, value, 0);
    is_free[value] = false;
  }
  return {};
}

Changes copy_external_outputs(Graph& graph, const PassContext& context) {
  if (!context.is_checked) return {};
  std::vector<bool> is_external(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) is_external[output] = node.is<primitive::External>();
  }
  for (Port& output : graph.outputs) {
    if (is_external[output.value]) output.value = append_copy(graph, output.value, 0);
  }
  return {};
}

}  // namespace ingot
