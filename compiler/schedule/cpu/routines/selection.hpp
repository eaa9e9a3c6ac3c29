#pragma once

#include "compiler/schedule/cpu/routines/stable_sort.hpp"

namespace ingot {

/// Consecutive elements of a buffer.
struct ElementRun {
  Expr start;  ///< a place
  Expr length;
  Expr most_length;  ///< a formula of sizes
};

/// Emits code that finds the `k` largest or smallest elements, where 0 < `k` <= the run's length. Gives a
/// list whose first `k` items are their positions, in order. It takes linear time.
SortList select_first(Lowering& lowering, const ElementRun& run, Expr k, bool takes_largest);

}  // namespace ingot
