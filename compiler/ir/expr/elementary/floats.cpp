#include "compiler/ir/expr/elementary/floats.hpp"

#include <cmath>

namespace ingot::elementary {

Format format_of(Expr x) {
  return x.dtype() == DType::float32 ? Format{DType::int32, 23, 127} : Format{DType::int64, 52, 1023};
}

Expr bits_of(Expr x) { return bitcast(format_of(x).integer, x); }

Expr with_sign_of(Expr x, Expr value) {
  return bitcast(x.dtype(), bits_of(value) ^ (bits_of(x) & bits_of(like(x, -0.0))));
}

Expr power_of_two(Expr x, Expr n) {
  const Format format = format_of(x);
  return bitcast(x.dtype(), cast(format.integer, n + format.bias) << format.fraction_bits);
}

Expr series(Expr x, double bound, const std::function<double(int)>& coefficient) {
  return series(x, bound, format_of(x).fraction_bits + 3, coefficient);
}

Expr series(Expr x, double bound, int digits, const std::function<double(int)>& coefficient) {
  const double negligible = std::ldexp(std::abs(coefficient(0)), -digits);
  int last = 0;
  while (std::abs(coefficient(last + 1)) * std::pow(bound, last + 1) > negligible) ++last;
  Expr sum = like(x, coefficient(last));
  for (int k = last - 1; k >= 0; --k) sum = fma(sum, x, coefficient(k));
  return sum;
}

double factorial(int n) {
  double product = 1;
  for (int factor = 2; factor <= n; ++factor) product *= factor;
  return product;
}

}  // namespace ingot::elementary
