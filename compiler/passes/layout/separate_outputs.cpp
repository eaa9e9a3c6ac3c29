#include <algorithm>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/input_sizes.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// If so, its memory is there from the start of the run, and can hold a variable.
bool has_foreseen_shape(const Graph& graph, const Port& output) {
  return !output.rank.defined() && std::ranges::all_of(graph.shape(output.value), [&](Expr size) {
    return follows_from_inputs(graph, size);
  });
}

}  // namespace

Changes separate_outputs(Graph& graph, const PassContext&) {
  std::vector<bool> is_free(graph.values.size());
  std::vector<bool> is_variable(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) {
      is_free[output] = !runs_once(node);
      is_variable[output] = node.is<primitive::Assign, primitive::Append>();
    }
  }
  for (Port& output : graph.outputs) {
    const ValueId value = output.value;
    const bool has_memory = has_foreseen_shape(graph, output) || cache_in(graph, value) != nullptr;
    if (!is_free[value] || (is_variable[value] && !has_memory)) output.value = append_copy(graph, value, 0);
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
