// What can be proved about the range of an index.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Constant bounds of an index, from its operands' bounds. Other types are unbounded.
Interval bounds_of(const ExprNode& node);

/// True only if a <= b for every value of the sizes, and of the counters within their extents.
bool provably_le(Expr a, Expr b);

}  // namespace ingot
