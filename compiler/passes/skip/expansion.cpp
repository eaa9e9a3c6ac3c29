#include "compiler/passes/skip/expansion.hpp"

#include <algorithm>
#include <optional>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

Expr element_at(const Graph& graph, ValueId value, const Exprs& indices) {
  return element(value, graph[value].type.dtype, indices);
}

Expr definition_at(const Graph& graph, const Node& node, const Exprs& indices) {
  return instantiate(graph, node, node.definition, indices, [&](ValueId value, const Exprs& position) {
    return element_at(graph, value, position);
  });
}

bool is_pointwise_formula(const Node& node) {
  return node.definition.defined() && !node.definition->contains(Op::reduce) &&
         !node.definition->contains(Op::check);
}

Expr expanded(const Graph& graph, Expr expr, const Expander& node_of) {
  constexpr int most_nodes = 64;
  int nodes = 0;
  return Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part->contains(Op::element)) return part;
    const Node* node = part.is(Op::element) && nodes < most_nodes ? node_of(value_of(part)) : nullptr;
    if (node == nullptr) return std::nullopt;
    ++nodes;
    return rewrite(definition_at(graph, *node, part->operands));
  })(expr);
}

bool reads_any(Expr expr, const std::function<bool(ValueId)>& is_wanted) {
  return std::ranges::any_of(elements_read(expr), is_wanted, value_of);
}

}  // namespace ingot
