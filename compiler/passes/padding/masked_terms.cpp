#include "compiler/passes/padding/masked_terms.hpp"

#include <map>
#include <unordered_map>

namespace ingot {
namespace {

class Masking {
 public:
  Masking(const Graph& graph, const TokenFlow& flow) : graph_(graph), flow_(flow) {}

  /// Looks through at most `nodes` on any path.
  MaskedTerm of(Expr expr, int nodes) {
    if (!reads_any(expr, [&](ValueId value) { return flow_.partial[value].has_value(); }))
      return {true, expr};
    if (const auto found = done_[nodes].find(expr); found != done_[nodes].end()) return found->second;
    MaskedTerm term = of_partial(expr, nodes);
    if (term.is_masked == false) term.value = cast(expr.dtype(), 0);
    return done_[nodes][expr] = term;
  }

 private:
  MaskedTerm of_partial(Expr expr, int nodes) {
    if (const Node* node = flow_.formula_behind(expr); node != nullptr && nodes > 0)
      return of(definition_at(graph_, *node, expr->operands), nodes - 1);
    if (!is_arithmetic(expr->op) && !expr.is(Op::when)) return {false};

    if ((expr.is(Op::select) || expr.is(Op::when)) && flow_.is_early(expr[0])) {
      const MaskedTerm a = of(expr[1], nodes);
      const MaskedTerm b = of(expr[2], nodes);
      return {make(expr->op, {expr[0], a.is_masked, b.is_masked}),
              rebuild(expr, {expr[0], a.value, b.value})};
    }
    Expr is_masked = true;
    Expr has_zero_factor = false;
    Exprs values;
    for (const Expr operand : expr->operands) {
      const MaskedTerm part = of(operand, nodes);
      is_masked = is_masked && part.is_masked;
      values.push_back(part.value);
      if (!expr.is(Op::mul) || !flow_.is_early(part.value)) continue;
      const Expr is_zero = part.is_masked && eq(part.value, 0);
      if (flow_.depends_on_data(is_zero)) has_zero_factor = has_zero_factor || is_zero;
    }
    return {is_masked || has_zero_factor,
            select(has_zero_factor, cast(expr.dtype(), 0), rebuild(expr, values))};
  }

  const Graph& graph_;
  const TokenFlow& flow_;
  std::map<int, std::unordered_map<Expr, MaskedTerm>> done_;
};

}  // namespace

MaskedTerm masked_term(const Graph& graph, const TokenFlow& flow, Expr term) {
  constexpr int most_nodes = 8;
  return Masking(graph, flow).of(term, most_nodes);
}

}  // namespace ingot
