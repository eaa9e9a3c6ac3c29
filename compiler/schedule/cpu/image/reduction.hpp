// The reduction over a window's taps, taken apart so that a template can order its loops.
#pragma once

#include <cstdint>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// `term`, combined over all values of the counters in `taps`. There may be none.
struct TapReduction {
  Op combiner = Op::add;
  Exprs taps;  ///< outermost first
  Expr term;

  /// Of the directly nested reductions of one kind that `expr` starts with.
  static TapReduction of(Expr expr);

  /// How many terms there are.
  [[nodiscard]] Expr length() const;
  /// The same reduction, with as many of the innermost taps written out as give `most_terms` or fewer.
  [[nodiscard]] TapReduction unrolled(int64_t most_terms) const;
  [[nodiscard]] Expr to_expr() const;
};

/// `total` with one more term. A product is fused with its addition.
Expr accumulated(Op combiner, Expr total, Expr term);

}  // namespace ingot
