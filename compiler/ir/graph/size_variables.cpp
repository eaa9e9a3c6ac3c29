#include "compiler/ir/graph/size_variables.hpp"

namespace ingot {

std::unordered_set<Expr> changing_sizes(const Graph& graph) {
  std::unordered_set<Expr> assigned;
  std::unordered_set<Expr> changing;
  const auto note = [&](Expr size) {
    if (!assigned.insert(size).second) changing.insert(size);
  };
  for (const Node& node : graph.nodes) {
    if (const auto* read = node.as<primitive::ReadSize>()) note(read->size);
    if (const auto* assign = node.as<primitive::Assign>()) {
      for (const Expr size : assign->sizes) note(size);
    }
  }
  return changing;
}

}  // namespace ingot
