#include "compiler/schedule/cpu/image/reduction.hpp"

#include <ranges>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

TapReduction TapReduction::of(Expr expr) {
  TapReduction result{.combiner = expr.is(Op::reduce) ? expr->combiner() : Op::add, .term = expr};
  for (; result.term.is(Op::reduce) && result.term->combiner() == result.combiner;
       result.term = result.term[1]) {
    result.taps.push_back(result.term[0]);
  }
  return result;
}

Expr TapReduction::length() const {
  Expr count = 1;
  for (const Expr tap : taps) count = count * tap[0];
  return count;
}

TapReduction TapReduction::unrolled(int64_t most_terms) const {
  TapReduction result = *this;
  Exprs terms{term};
  for (; !result.taps.empty(); result.taps.pop_back()) {
    const Expr tap = result.taps.back();
    const int64_t count = tap[0].as_integer().value_or(INT64_MAX);
    if (count < 1 || count > most_terms / std::ssize(terms)) break;
    const Exprs inner = std::exchange(terms, {});
    for (int64_t index = 0; index < count; ++index) {
      for (const Expr one : substituting({tap}, {index})(inner)) terms.push_back(one);
    }
  }
  result.term = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) result.term = accumulated(combiner, result.term, terms[i]);
  return result;
}

Expr TapReduction::to_expr() const {
  Expr result = term;
  for (const Expr tap : std::views::reverse(taps)) result = reduce_over(combiner, tap, result);
  return result;
}

Expr accumulated(Op combiner, Expr total, Expr term) {
  if (combiner == Op::add && term.is(Op::mul) && is_float(term.dtype())) return fma(term[0], term[1], total);
  // A maximum tests only its first operand for NaN, so the total need not wait for that test.
  return make(combiner, {term, total});
}

}  // namespace ingot
