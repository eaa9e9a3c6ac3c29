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
  const std::vector<WeightUse> uses = weight_uses(graph);
  return fold_nodes(graph, [&](const Node& node) {
    return is_left_to_readers(graph, node, uses) ? std::nullopt : fold(graph, node);
  });
}

}  // namespace ingot
