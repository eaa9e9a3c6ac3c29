// Each part gets a copy that lives inside the result. The copy then fuses into the kernel that computes the
// part, and the concatenation itself has nothing left to do.
#include <utility>

#include "compiler/ir/expr/running_totals.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

bool gains_from_embedding(const Graph& graph, const Node& concat, const Target& target) {
  constexpr int64_t fewest_elements = 4096;  // below this, one kernel that picks from the parts is cheaper
  constexpr size_t most_picked_parts = 4;
  constexpr int64_t most_interleaved_columns = 8;
  const ValueInfo& whole = graph[concat.output()];
  const Shape& shape = whole.type.shape;
  const int64_t axis = concat.as<primitive::Concat>()->axis;
  // Each of a few columns would write to every cache line of the whole.
  if (!target.gpu && innermost_axis(shape, whole.layout) == axis &&
      shape[axis].as_integer().value_or(INT64_MAX) <= most_interleaved_columns)
    return false;
  return concat.inputs.size() > most_picked_parts || estimate(element_count(shape)) >= fewest_elements;
}

}  // namespace

Changes embed_concat_parts(Graph& graph, const PassContext& context) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto* concat = node.as<primitive::Concat>();
    if (concat != nullptr && gains_from_embedding(graph, node, context.target)) {
      Exprs start(graph.shape(node.output()).size(), 0);
      Exprs lengths;
      for (const ValueId part : node.inputs) lengths.push_back(graph.shape(part)[concat->axis]);
      const Exprs starts = running_totals(lengths);
      for (auto next = starts.begin(); ValueId & part : node.inputs) {
        start[concat->axis] = *next++;
        part = append_copy(graph, part, node.origin);
        graph[part].layout = graph[node.output()].layout;
        graph[part].embedding = Embedding{node.output(), start};
      }
    }
    graph.nodes.push_back(std::move(node));
  }
  return {};
}

}  // namespace ingot
