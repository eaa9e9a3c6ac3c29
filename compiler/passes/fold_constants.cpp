#include "compiler/graph/definition.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {

Changes fold_constants(Graph& graph) {
  std::vector<int> uses = count_uses(graph);
  std::vector<int> uses_as_weights(uses.size());
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::MatMul>()) ++uses_as_weights[node.inputs[1]];
  }
  std::vector<Node> kept;
  Changes changes;
  for (Node& node : graph.nodes) {
    // Packing reads weights through a transpose, so folding it would only cost time and memory.
    const bool is_left_to_packing =
        node.is<primitive::Transpose>() && uses_as_weights[node.output()] == uses[node.output()];
    auto results = is_left_to_packing ? std::nullopt : fold(graph, node);
    if (!results) {
      kept.push_back(std::move(node));
      continue;
    }
    changes.push_back({Change::Kind::folded, node.origin});
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      graph[node.outputs[i]].constant = std::move((*results)[i]);
    }
    for (const ValueId input : node.inputs) {
      if (--uses[input] == 0) graph[input].constant.reset();
    }
  }
  graph.nodes = std::move(kept);
  return changes;
}

}  // namespace ingot
