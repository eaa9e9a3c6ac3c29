#include <unordered_map>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// All that a node's result depends on.
struct Key {
  Expr definition;
  Shape shape;
  std::vector<ValueId> inputs;

  friend bool operator==(const Key&, const Key&) = default;
};

struct Hash {
  size_t operator()(const Key& key) const {
    size_t hash = key.definition->hash;
    for (const Expr size : key.shape) hash = hash * 31 + size->hash;
    for (const ValueId input : key.inputs) hash = hash * 1000003 + input;
    return hash;
  }
};

}  // namespace

Changes merge_common_nodes(Graph& graph, const PassContext&) {
  std::unordered_map<Key, std::pair<Value, size_t>, Hash> computed;  // a result, and its origin
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    // Past these, an earlier value may be out of scope, or made from a variable that has changed since.
    if (node.is_plan_step() && !node.is<primitive::Require, primitive::ReadSize>()) computed = {};
    if (!node.definition.defined() || node.is<primitive::Copy>()) return std::nullopt;
    const Key key{node.definition, graph.shape(node.output()), node.inputs};
    const auto [entry, is_new] = computed.try_emplace(key, Value(builder, node.output()), node.origin);
    if (is_new) return std::nullopt;
    const auto [value, origin] = entry->second;
    changes.push_back({Change::Kind::merged, node.origin, origin});
    return value;
  });
  return changes;
}

}  // namespace ingot
