// As polynomials, the totals of n distinct sizes would have n * n / 2 terms between them. So a full sum
// becomes one term of the level above, as a digit carries when counting.
#include "compiler/ir/expr/running_totals.hpp"

namespace ingot {

Exprs running_totals(const Exprs& sizes) {
  constexpr size_t most_terms = 8;
  Exprs totals{0};
  Exprs levels{0};
  for (const Expr size : sizes) {
    levels[0] = levels[0] + size;
    for (size_t level = 0; levels[level].is(Op::add) && levels[level]->operands.size() > most_terms;
         ++level) {
      if (level + 1 == levels.size()) levels.emplace_back(0);
      // This changes no real size, but the simplifier cannot know that, and leaves the sum closed.
      levels[level + 1] = levels[level + 1] + min(levels[level], largest_size);
      levels[level] = 0;
    }
    totals.push_back(make(Op::add, levels));
  }
  return totals;
}

}  // namespace ingot
