// The trigonometric functions and their inverses, as plain arithmetic.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot::elementary {

Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);

}  // namespace ingot::elementary
