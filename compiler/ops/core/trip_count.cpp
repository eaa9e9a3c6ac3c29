#include "compiler/ops/core/trip_count.hpp"

#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/shape.hpp"

namespace ingot {
namespace {

/// What is positive exactly if `test` holds. Undefined unless it orders two sizes.
Expr slack_of(Expr test) {
  const bool is_negated = test.is(Op::bit_not);
  const Expr order = is_negated ? test[0] : test;
  if ((!order.is(Op::lt) && !order.is(Op::le)) || order[0].dtype() != DType::index) return {};
  const Expr slack = order[1] - order[0] + (order.is(Op::le) ? 1 : 0);
  return is_negated ? 1 - slack : slack;
}

}  // namespace

Exprs conjuncts_of(Expr condition) {
  if (condition == true) return {};
  if (condition.is(Op::bit_and)) return concatenated(conjuncts_of(condition[0]), conjuncts_of(condition[1]));
  if (condition.is(Op::ne) && condition[0].is(Op::select) && condition[1] == 0) {  // a truth held in a size
    const Expr choice = condition[0];
    if (choice[1] == 1 && choice[2] == 0) return conjuncts_of(choice[0]);
    if (choice[1] == 0 && choice[2] == 1) return {!choice[0]};
  }
  return {condition};
}

std::optional<Expr> trip_count(Expr starts, Expr goes_on, Expr round,
                               const std::function<bool(Expr)>& varies) {
  Exprs entry_tests = conjuncts_of(starts);
  Expr repeats = true;
  Expr count;
  for (const Expr test : conjuncts_of(goes_on)) {
    if (!varies(test)) {
      repeats = repeats && test;
      continue;
    }
    const Expr slack = slack_of(test);
    const auto affine = slack.defined() ? affine_in(slack, round) : std::nullopt;
    if (!affine || affine->stride != -1 || varies(affine->base)) return std::nullopt;
    const Expr limit = affine->base + 1;
    if (limit->bounds.low >= largest_size) continue;
    // The first round is free of the test, unless the same one guards the entry.
    const bool guards_entry =
        std::erase_if(entry_tests, [&](Expr other) { return slack_of(other) == limit; }) > 0;
    const Expr rounds = max(limit, guards_entry ? 0 : 1);
    count = count.defined() ? min(count, rounds) : rounds;
  }
  if (!count.defined()) return std::nullopt;
  count = select(repeats, count, min(count, 1));
  for (const Expr test : entry_tests) count = select(test, count, 0);
  return count;
}

}  // namespace ingot
