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
/// The same for float32, in half the operations, most of them in float64.
Expr pow_through_float64(Expr x, Expr y);
Expr sinh(Expr x);
Expr cosh(Expr x);
Expr tanh(Expr x);
Expr asinh(Expr x);
Expr acosh(Expr x);
Expr atanh(Expr x);

constexpr bool is_periodic(Op op) { return op == Op::sin || op == Op::cos || op == Op::tan; }
/// The periodic function `op` of any angle.
Expr of_angle(Op op, Expr x);
/// The same in far fewer operations, among them some in float64, for an angle up to this size.
Expr of_moderate_angle(Op op, Expr x);
inline constexpr double largest_moderate_angle = 0x1p20;

Expr asin(Expr x);
Expr acos(Expr x);
Expr atan(Expr x);

/// `op` is floor, ceil or round.
Expr rounded(Op op, Expr x);

/// `call`, of any library function, as one of those above.
Expr expanded(Expr call);

}  // namespace ingot::elementary
