// The C library's functions, as plain arithmetic.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot::elementary {

Expr exp(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
Expr erf(Expr x);
/// Exact where the result can be, as in 3^2, since a model may go on to truncate it.
Expr pow(Expr x, Expr y);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);

Expr sin(Expr x);
Expr cos(Expr x);
Expr tan(Expr x);
Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);

}  // namespace ingot::elementary
