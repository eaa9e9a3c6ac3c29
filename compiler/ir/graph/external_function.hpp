// What a primitive::External calls (docs/reference/external-functions.md).
#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

struct ExternalFunction {
  using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>>;

  std::string name;
  std::string create;  ///< a hook's name, or empty
  std::string destroy;
  bool runs_once = false;
  bool belongs_to_model = false;  ///< its state and what it gives once; otherwise each Context has its own
  bool takes_gpu_tensors = false;
  std::vector<bool> is_handle;  ///< for each of the node's inputs, and then of its outputs
  std::vector<std::pair<std::string, Attribute>> attributes;
};

/// Null unless the node is an External.
const ExternalFunction* external_function(const Node& node);
bool runs_once(const Node& node);
/// Whether it runs once, or has a create hook. The text library's hooks don't count: what they make never
/// changes.
bool has_state(const Node& node);
/// The node's inputs, and then its outputs.
std::vector<ValueId> external_tensors(const Node& node);

/// Whether any node calls the text library, which needs Graph::strings.
bool calls_text_library(const Graph& graph);

/// Of all functions and hooks, sorted.
std::vector<std::string> external_function_names(const Graph& graph);
/// Each handle, and the node that gives it.
std::unordered_map<ValueId, const Node*> handles_of(const Graph& graph);
/// The outputs of the functions that run once. Each has memory of its own, outside any arena.
std::vector<ValueId> kept_values(const Graph& graph);

/// For messages: node "name".
std::string node_text(const Graph& graph, const Node& node);

/// Refuses a graph unless handles go straight from the external functions that give them to those that take
/// them, and nothing else does.
void check_handles(const Graph& graph);

}  // namespace ingot
