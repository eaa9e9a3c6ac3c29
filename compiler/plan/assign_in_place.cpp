#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <variant>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/plan/program_passes.hpp"

namespace ingot {
namespace {

/// What the steps do with a value.
struct Usage {
  bool is_computed = false;  ///< by a kernel, at the first of them
  size_t first = 0;
  size_t last = 0;
  size_t scope = 0;  ///< the step that opens the branch or loop of the first
};

std::unordered_map<ValueId, Usage> usages_in(const Program& program, std::vector<size_t>& scope_of_step) {
  std::unordered_map<ValueId, Usage> usages;
  std::vector<size_t> scopes{program.steps.size()};
  for (size_t now = 0; const Step& step : program.steps) {
    if (is_node<primitive::Else, primitive::End>(step)) scopes.pop_back();
    if (is_node<primitive::If, primitive::Else, primitive::Loop>(step)) scopes.push_back(now);
    scope_of_step.push_back(scopes.back());
    for (const auto [value, writes] : touches_of(step)) {
      const Usage fresh{writes && std::holds_alternative<Launch>(step), now, now, scopes.back()};
      usages.try_emplace(value, fresh).first->second.last = now;
    }
    ++now;
  }
  return usages;
}

}  // namespace

Renaming results_in_place(const Graph& graph, const Program& program) {
  std::vector<size_t> scope_of_step;
  const std::unordered_map<ValueId, Usage> usages = usages_in(program, scope_of_step);
  Renaming renaming;
  std::unordered_map<ValueId, size_t> last_touch;
  for (size_t now = 0; now < program.steps.size(); ++now) {
    const Node* node = node_of(program.steps[now]);
    for (size_t i = 0; node != nullptr && node->is<primitive::Assign>() && i < node->inputs.size(); ++i) {
      const ValueId result = node->inputs[i];
      const ValueId variable = node->outputs[i];
      const Usage& usage = usages.at(result);
      const bool is_free = !last_touch.contains(variable) || last_touch[variable] < usage.first;
      if (is_free && usage.is_computed && usage.last == now && usage.scope == scope_of_step[now] &&
          graph[result].type == graph[variable].type &&
          std::ranges::count(graph.outputs, result, &Port::value) == 0) {
        renaming.emplace(result, variable);
      }
    }
    for (const Touch touch : touches_of(program.steps[now])) last_touch[touch.value] = now;
  }
  return renaming;
}

Renaming caches_in_place(const Graph& graph) {
  Renaming renaming;
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; node.is<primitive::Assign>() && i < node.inputs.size(); ++i) {
      const Cache* cache = cache_in(graph, node.outputs[i]);
      if (cache == nullptr) continue;
      for_each(Op::size, graph.shape(node.inputs[i])[cache->axis], [&](Expr size) {
        if (size == cache->spare) renaming.emplace(node.inputs[i], node.outputs[i]);
      });
    }
  }
  return renaming;
}

void rename_values(const Renaming& renaming, Step& step, Graph& graph) {
  const auto replace = [&](ValueId& value) {
    if (const auto found = renaming.find(value); found != renaming.end()) value = found->second;
  };
  if (auto* launch = std::get_if<Launch>(&step)) {
    for (Argument& argument : launch->call.arguments) {
      if (auto* value = std::get_if<ValueId>(&argument)) replace(*value);
    }
    return;
  }
  Node& node = graph.nodes.at(node_of(step) - graph.nodes.data());
  for (ValueId& value : node.inputs) replace(value);
  for (ValueId& value : node.outputs) replace(value);
}

}  // namespace ingot
