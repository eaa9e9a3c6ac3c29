#include "compiler/ir/expr/elementary/hyperbolic.hpp"

#include <numbers>

#include "compiler/ir/expr/elementary/exponential.hpp"
#include "compiler/ir/expr/elementary/floats.hpp"

namespace ingot::elementary {
namespace {

/// ln(1 + excess), or ln(2 x), which equals it, where the square in `excess` might overflow.
Expr area(Expr x, Expr excess) {
  const Expr is_huge = x > 0x1p60;
  const Expr logarithm = log1p(select(is_huge, x, excess));
  return select(is_huge, logarithm + std::numbers::ln2, logarithm);
}

}  // namespace

Expr sinh(Expr x) {
  const Expr small = x * series(x * x, 1, [](int k) { return 1 / factorial(2 * k + 1); });
  const Expr half = half_exp(abs(x));
  return select(abs(x) < 1, small, with_sign_of(x, half - 0.25 / half));
}

Expr cosh(Expr x) {
  const Expr half = half_exp(abs(x));
  return half + 0.25 / half;
}

Expr tanh(Expr x) {
  constexpr double saturating = 20;
  const Expr excess = expm1(2 * min(abs(x), saturating));
  return with_sign_of(x, excess / (excess + 2));
}

Expr asinh(Expr x) {
  const Expr a = abs(x);
  return with_sign_of(x, area(a, a + a * a / (1 + sqrt(fma(a, a, 1)))));
}

Expr acosh(Expr x) {
  const Expr t = x - 1;
  return select(x < 1, not_a_number, area(x, t + sqrt(t * (t + 2))));
}

Expr atanh(Expr x) {
  const Expr a = abs(x);
  return with_sign_of(x, log1p(2 * a / (1 - a)) / 2);
}

}  // namespace ingot::elementary
