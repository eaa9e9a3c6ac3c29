// Exponentials, logarithms and what is made of them, as plain arithmetic.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot::elementary {

Expr exp(Expr x);
/// e^x / 2, which is finite a little further than e^x is.
Expr half_exp(Expr x);
Expr expm1(Expr x);
Expr log(Expr x);
Expr log1p(Expr x);
/// Exact where the result can be, as in 3^2, since a model may go on to truncate it.
Expr pow(Expr x, Expr y);
Expr erf(Expr x);

}  // namespace ingot::elementary
