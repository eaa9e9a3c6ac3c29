// A mask of length m is added to scores of length n. Either might be 1, so the sum has the length
// select(n == 1, m, n), and nothing can tell that it lies point for point on the scores. But the product
// with the values requires that length to be n, and the plan checks that before any kernel runs.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {
namespace {

using Equalities = std::unordered_map<Expr, Expr>;

/// From each choice to the plainer size that it must equal in every run.
Equalities required_equalities(const Graph& graph) {
  std::unordered_set<Expr> given;
  for (const Port& input : graph.inputs)
    given.insert(graph.shape(input.value).begin(), graph.shape(input.value).end());

  Equalities equalities;
  int64_t open_scopes = 0;
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::If, primitive::Loop>()) ++open_scopes;
    if (node.is<primitive::End>()) --open_scopes;
    const auto* require = node.as<primitive::Require>();
    if (require == nullptr || open_scopes > 0 || !require->condition.is(Op::eq)) continue;
    bool is_checked_first = true;
    for (const Expr formula : concatenated(require->values, {require->condition})) {
      for_each(Op::size, formula, [&](Expr size) { is_checked_first &= given.contains(size); });
    }
    Expr choice = require->condition[0];
    Expr plain = require->condition[1];
    if (choice->depth < plain->depth) std::swap(choice, plain);
    if (is_checked_first && choice.is(Op::select) && plain->depth < choice->depth &&
        !plain.is(Op::constant)) {
      equalities.emplace(choice, plain);
    }
  }
  return equalities;
}

/// An index below n needs no stride of 0 for the case that n is 1.
Expr without_idle_strides(Expr read, const Exprs& counters) {
  Exprs indices = read->operands;
  for (const Expr counter : counters) {
    if (counter != 0) std::ranges::replace(indices, counter * select(eq(counter[0], 1), 0, 1), counter);
  }
  return rebuild(read, std::move(indices));
}

}  // namespace

Changes equate_sizes(Graph& graph, const PassContext&) {
  const Equalities equalities = required_equalities(graph);
  if (equalities.empty()) return {};
  Rewriter plainer([&](Expr size, Rewriter& self) -> std::optional<Expr> {
    if (const auto found = equalities.find(size); found != equalities.end()) return self(found->second);
    return size->contains(Op::select) ? std::nullopt : std::optional(size);
  });
  for (Node& node : graph.nodes) {
    if (!node.definition.defined()) continue;
    const Shape& shape = graph.shape(node.output());
    const Exprs counters = axis_counters(plainer(shape));
    const Expr definition = plainer(substituting(axis_counters(shape), counters)(node.definition));
    node.definition =
        replacing(Op::element, [&](Expr read) { return without_idle_strides(read, counters); })(definition);
  }
  for (ValueInfo& value : graph.values) value.type.shape = plainer(value.type.shape);
  return {};
}

}  // namespace ingot
