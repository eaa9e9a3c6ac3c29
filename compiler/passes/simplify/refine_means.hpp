// The form in which refine-means leaves a variance, for the passes that must recognise it.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// The sum of (d - c)^2 over a row of `length`, from `squares`, the sum of d^2, and `mean`, which is c.
Expr centred_squares(Expr squares, Expr mean, Expr length);

}  // namespace ingot
