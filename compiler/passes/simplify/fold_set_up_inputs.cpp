#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

void require_known_at_set_up(const Graph& graph, const Node& node,
                             const std::unordered_map<ValueId, const Node*>& given_once) {
  const bool is_per_model = external_function(node)->belongs_to_model;
  for (size_t position = 0; position < node.inputs.size(); ++position) {
    if (graph[node.inputs[position]].constant) continue;
    const auto source = given_once.find(node.inputs[position]);
    if (source == given_once.end()) {
      throw Error(fmt::format("{} runs once, but its input {} is neither a constant that the compiler can "
                              "compute nor an output of a function that runs once",
                              node_text(graph, node), position),
                  "--bind turns an input of the model into a constant");
    }
    if (is_per_model && !external_function(*source->second)->belongs_to_model) {
      refuse("{} runs once per model, but its input {} comes from {}, which runs once per context",
             node_text(graph, node), position, node_text(graph, *source->second));
    }
  }
}

}  // namespace

Changes fold_set_up_inputs(Graph& graph, const PassContext&) {
  if (std::ranges::none_of(graph.nodes, runs_once)) return {};
  std::vector<bool> is_needed(graph.values.size());
  const auto feeds_set_up = [&](const Node& node) {
    return !node.is_plan_step() &&
           std::ranges::any_of(node.outputs, [&](ValueId output) { return is_needed[output]; });
  };
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!runs_once(node) && !feeds_set_up(node)) continue;
    for (const ValueId input : node.inputs) is_needed[input] = true;
  }
  Changes changes = fold_nodes(
      graph, [&](const Node& node) { return feeds_set_up(node) ? evaluate(graph, node) : std::nullopt; });

  std::unordered_map<ValueId, const Node*> given_once;
  for (const Node& node : graph.nodes) {
    if (!runs_once(node)) continue;
    require_known_at_set_up(graph, node, given_once);
    for (const ValueId output : node.outputs) given_once[output] = &node;
  }
  return changes;
}

}  // namespace ingot
