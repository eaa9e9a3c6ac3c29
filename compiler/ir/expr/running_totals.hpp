#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// 0, the first of `sizes`, the sum of the first two, and so on to the sum of all. Each is a short formula,
/// even if thousands of the sizes differ.
Exprs running_totals(const Exprs& sizes);

}  // namespace ingot
