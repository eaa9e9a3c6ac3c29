#include "compiler/ir/graph/external_function.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

bool is_text_call(const Node& node) {
  const ExternalFunction* function = external_function(node);
  return function != nullptr && function->name.starts_with(INGOT_TEXT_PREFIX);
}

}  // namespace

const ExternalFunction* external_function(const Node& node) {
  const auto* external = node.as<primitive::External>();
  return external != nullptr ? external->function.get() : nullptr;
}

bool runs_once(const Node& node) {
  const ExternalFunction* function = external_function(node);
  return function != nullptr && function->runs_once;
}

bool has_state(const Node& node) {
  const ExternalFunction* function = external_function(node);
  return function != nullptr && !is_text_call(node) && (function->runs_once || !function->create.empty());
}

std::vector<ValueId> external_tensors(const Node& node) {
  std::vector<ValueId> values = node.inputs;
  values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  return values;
}

bool calls_text_library(const Graph& graph) { return std::ranges::any_of(graph.nodes, is_text_call); }

std::vector<std::string> external_function_names(const Graph& graph) {
  std::set<std::string> names;
  for (const Node& node : graph.nodes) {
    if (const ExternalFunction* function = external_function(node)) {
      names.insert({function->name, function->create, function->destroy});
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

std::unordered_map<ValueId, const Node*> handles_of(const Graph& graph) {
  std::unordered_map<ValueId, const Node*> givers;
  for (const Node& node : graph.nodes) {
    const ExternalFunction* function = external_function(node);
    for (size_t position = 0; function != nullptr && position < node.outputs.size(); ++position) {
      if (function->is_handle[node.inputs.size() + position]) givers[node.outputs[position]] = &node;
    }
  }
  return givers;
}

std::vector<ValueId> kept_values(const Graph& graph) {
  std::vector<ValueId> values;
  for (const Node& node : graph.nodes) {
    if (runs_once(node)) values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  }
  return values;
}

std::string node_text(const Graph& graph, const Node& node) {
  return "node " + in_quotes(graph.origins[node.origin]);
}

void check_handles(const Graph& graph) {
  const auto givers = handles_of(graph);
  for (const Node& node : graph.nodes) {
    const ExternalFunction* function = external_function(node);
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const bool needs_handle = function != nullptr && function->is_handle[position];
      const auto giver = givers.find(node.inputs[position]);
      if (needs_handle && giver == givers.end()) {
        refuse("{}: input {} must be a handle that an external function gave, but it is an ordinary tensor",
               node_text(graph, node), position);
      }
      if (!needs_handle && giver != givers.end()) {
        refuse("{} uses the handle from {} as a tensor; a handle can only go to a handle input",
               node_text(graph, node), node_text(graph, *giver->second));
      }
    }
  }
  for (const Port& output : graph.outputs) {
    if (const auto giver = givers.find(output.value); giver != givers.end()) {
      refuse("the output {} is the handle from {}, and a handle cannot leave the model",
             in_quotes(output.name), node_text(graph, *giver->second));
    }
  }
}

}  // namespace ingot
