#include "compiler/schedule/attention/operands.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

AttentionOperands::AttentionOperands(Lowering& lowering, const Group& group)
    : lowering(lowering),
      scores(lowering.graph, group.stages[0], false),
      mix(lowering.graph, group.stages[2], false) {}

Expr AttentionOperands::query(Expr head, Expr query, Expr k) const {
  return lowering.read(scores.factor(0, scores.point(head, query, 0), k));
}

Expr AttentionOperands::key(Expr head, Expr key, Expr k) const {
  return lowering.read(scores.factor(1, scores.point(head, 0, key), k));
}

Expr AttentionOperands::value(Expr head, Expr key, Expr column) const {
  return lowering.read(mix.factor(1, mix.point(head, 0, column), key));
}

void AttentionOperands::finish(Expr head, Expr query, Expr column, Expr result) const {
  emit_epilogue(lowering, mix.stage, mix.point(head, query, column), result);
}

int64_t AttentionOperands::heads_sharing(int64_t limit) const {
  int64_t heads = std::min(sharing_, limit);
  while (sharing_ % heads != 0) --heads;
  return heads;
}

bool AttentionOperands::has_contiguous_keys() const {
  const Expr k = counter("k", scores.depth);
  bool holds = true;
  for_each(Op::load, key(counter("head", scores.count), counter("key", scores.columns), k), [&](Expr load) {
    const auto offset = affine_in(load[0], k);
    holds = holds && (!offset || offset->stride == 0 || offset->stride == 1);
  });
  return holds;
}

int64_t AttentionOperands::count_sharing_heads() const {
  int64_t heads = 0;
  for (const Polynomial count(scores.count); const Term& term : count.terms()) {
    heads = std::gcd(heads, term.coefficient);
  }
  constexpr int64_t most_heads = 4096;  // each is looked at
  if (heads <= 1 || heads > most_heads) return 1;
  // With the head a constant, its quotient by the size of a group folds, however the model spells that.
  const Expr first = counter("sample", scores.count / heads) * heads;
  const Expr any_key = counter("key", scores.columns);
  const auto operands = [&](int64_t head) {
    return Exprs{key(first + head, any_key, counter("k", scores.depth)),
                 value(first + head, any_key, counter("column", mix.columns))};
  };
  int64_t sharing = heads;
  Exprs previous = operands(0);
  for (int64_t head = 1; head < heads && sharing > 1; ++head) {
    Exprs current = operands(head);
    if (current != previous) sharing = std::gcd(sharing, head);
    previous = std::move(current);
  }
  return sharing;
}

}  // namespace ingot
