#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

/// Weights of 16 bits stay so. And packing reads weights through a transpose, so folding that would only cost
/// time and memory.
bool is_left_to_readers(const Graph& graph, const Node& node, const std::vector<WeightUse>& uses) {
  if (!node.is<primitive::Transpose>() && !is_widening(graph, node)) return false;
  const WeightUse& use = uses[node.output()];
  if (!use.is_only_weights() || use.is_rearranged) return false;
  return !node.is<primitive::Transpose>() || !(use.by_left || use.by_lookup);
}

}  // namespace

Changes fold_constants(Graph& graph, const PassContext&) {
  std::vector<int> uses = count_uses(graph);
  const std::vector<WeightUse> as_weights = weight_uses(graph);
  std::vector<Node> kept;
  Changes changes;
  for (Node& node : graph.nodes) {
    auto results = is_left_to_readers(graph, node, as_weights) ? std::nullopt : fold(graph, node);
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
