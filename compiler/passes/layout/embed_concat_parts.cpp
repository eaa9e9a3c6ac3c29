// Each part gets a copy that lives inside the result. The copy then fuses into the kernel that computes the
// part, and the concatenation itself has nothing left to do.
#include <utility>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

Changes embed_concat_parts(Graph& graph, const PassContext&) {
  constexpr int64_t fewest_elements = 4096;  // below this, one kernel that picks from the parts is cheaper
  constexpr size_t most_picked_parts = 4;
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto* concat = node.as<primitive::Concat>();
    if (concat != nullptr && (node.inputs.size() > most_picked_parts ||
                              estimate(element_count(graph.shape(node.output()))) >= fewest_elements)) {
      Exprs start(graph.shape(node.output()).size(), 0);
      for (ValueId& part : node.inputs) {
        part = append_copy(graph, part, node.origin);
        graph[part].layout = graph[node.output()].layout;
        graph[part].embedding = Embedding{node.output(), start};
        start[concat->axis] = start[concat->axis] + graph.shape(part)[concat->axis];
      }
    }
    graph.nodes.push_back(std::move(node));
  }
  return {};
}

}  // namespace ingot
