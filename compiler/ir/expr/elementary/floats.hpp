// What the elementary functions share. Each is written once for float32 and float64: its series is as long
// as its operand's type needs.
#pragma once

#include <functional>
#include <limits>

#include "compiler/ir/expr/expr.hpp"

namespace ingot::elementary {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of a float's bits.
struct Format {
  DType integer;  ///< the signed type of the same width
  int fraction_bits;
  int bias;
};

Format format_of(Expr x);
Expr bits_of(Expr x);

/// `value` as a constant of `x`'s type.
inline Expr like(Expr x, Expr value) { return cast(x.dtype(), value); }

/// `value`, negated where the sign bit of `x` is set.
Expr with_sign_of(Expr x, Expr value);

/// 2^n in `x`'s type, for an int32 n that makes it a normal number.
Expr power_of_two(Expr x, Expr n);

/// The sum over k of coefficient(k) x^k, as far as the terms matter while |x| <= bound. They must shrink.
Expr series(Expr x, double bound, const std::function<double(int)>& coefficient);
/// The same, to fewer binary `digits` than `x` has.
Expr series(Expr x, double bound, int digits, const std::function<double(int)>& coefficient);

double factorial(int n);

/// (-1)^k
constexpr double alternating(int k) { return k % 2 == 0 ? 1 : -1; }

}  // namespace ingot::elementary
