// The hyperbolic functions and their inverses, as plain arithmetic.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot::elementary {

Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);

}  // namespace ingot::elementary
