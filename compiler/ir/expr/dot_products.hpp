#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// What the `dot` operation `product` means, in shifts, products and sums of whole lanes, for a machine that
/// has no instruction for it.
Expr expanded_dot(Expr product);

}  // namespace ingot
