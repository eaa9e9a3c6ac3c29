// Exponentials, logarithms and what is made of them: powers, erf and the hyperbolic functions.
#include <array>
#include <cmath>
#include <numbers>
#include <ranges>

#include "compiler/ir/expr/elementary/floats.hpp"
#include "compiler/ir/expr/elementary/functions.hpp"

namespace ingot::elementary {
namespace {

/// The sum of two floats, left undone. `pow` multiplies the error of a logarithm by up to the largest
/// exponent, so it needs about ten more bits than its type has.
struct DoubleWord {
  Expr high;
  Expr low;
};

/// The upper half of `x`'s digits. The product of two of these is exact.
Expr upper_half(Expr x) {
  const int64_t mask = -(int64_t{1} << (format_of(x).fraction_bits / 2 + 1));
  return bitcast(x.dtype(), bits_of(x) & mask);
}

/// For |a| >= |b|, or a = 0.
DoubleWord fast_two_sum(Expr a, Expr b) {
  const Expr sum = a + b;
  return {sum, (a - sum) + b};
}

DoubleWord operator+(const DoubleWord& larger, const DoubleWord& smaller) {
  const auto [high, error] = fast_two_sum(larger.high, smaller.high);
  return {high, error + (larger.low + smaller.low)};
}

DoubleWord operator*(const DoubleWord& a, const DoubleWord& b) {
  const Expr a_upper = upper_half(a.high);
  const Expr b_upper = upper_half(b.high);
  const Expr a_rest = (a.high - a_upper) + a.low;
  const Expr b_rest = (b.high - b_upper) + b.low;
  return {a_upper * b_upper, fma(a_upper, b_rest, a_rest * (b.high + b.low))};
}

/// n ln 2. The high part of ln 2 has so few digits that its product with any exponent is exact.
DoubleWord times_ln2(Expr n) {
  if (n.dtype() == DType::float32) return {n * 0x1.62e4p-1, n * 1.4286068203094173e-06};
  return {n * 0x1.62e42feep-1, n * 1.9082149292705877e-10};
}

/// e^x = 2^n (1 + excess)
struct Exponential {
  Expr n;
  DoubleWord excess;

  /// 2^n (`one` + excess), in two steps, since 2^n alone may be out of range.
  [[nodiscard]] Expr value(Expr one) const {
    const auto [high, error] = fast_two_sum(one, excess.high);
    const Expr half = n >> 1;
    return (high + (error + excess.low)) * power_of_two(high, half) * power_of_two(high, n - half);
  }
};

/// Of `x` + `tiny`, where `tiny` is below the last digit of `x`.
Exponential split_exp(Expr x, Expr tiny) {
  const Format format = format_of(x);
  const double limit = (format.bias + format.fraction_bits + 4) * std::numbers::ln2;
  const Expr clamped = clamp(x, -limit, limit);
  const Expr n = round(clamped * std::numbers::log2e);
  const DoubleWord whole = times_ln2(n);
  const DoubleWord rest{clamped - whole.high, select(eq(x, clamped), tiny, 0) - whole.low};
  const Expr r = rest.high + rest.low;
  const Expr curve = series(r, std::numbers::ln2 / 2, [](int k) { return 1 / factorial(k + 2); });
  return {cast(DType::int32, n), {rest.high, fma(r * r, curve, rest.low)}};
}

/// x = 2^n (1 + f), with 1 + f within a factor of sqrt(2) of 1.
/// Then ln x = n ln 2 + 2 atanh(s), where s = f / (f + 2).
struct Factors {
  Expr n;
  Expr f;
};
constexpr double largest_z = 0.0295;  ///< z = s^2

/// For a finite x > 0.
Factors factors_of(Expr x) {
  const Format format = format_of(x);
  const int shift = format.fraction_bits;
  const Expr is_subnormal = x < std::ldexp(1.0, 1 - format.bias);
  const Expr bits = bits_of(select(is_subnormal, x * std::ldexp(1.0, shift), x));
  const Expr exponent = (bits - bits_of(like(x, 1 / std::numbers::sqrt2))) >> shift;
  return {like(x, cast(DType::int32, select(is_subnormal, exponent - shift, exponent))),
          bitcast(x.dtype(), bits - (exponent << shift)) - 1};
}

DoubleWord double_word_log(Expr x) {
  const auto [n, f] = factors_of(x);
  const Expr reciprocal = 1 / (f + 2);
  const Expr s_upper = upper_half(f * reciprocal);
  const Expr f_upper = upper_half(f);
  const Expr residue = ((f - 2 * s_upper) - s_upper * f_upper) - s_upper * (f - f_upper);
  const DoubleWord s{s_upper, residue * reciprocal};

  const DoubleWord square = s * s;
  const Expr z = square.high + square.low;
  const Expr tail = z * series(z, largest_z, [](int k) { return 2.0 / (2 * k + 5); });
  constexpr double two_thirds_high = 0x1.554p-1;
  const DoubleWord two_thirds{like(x, two_thirds_high), like(x, (2 - 3 * two_thirds_high) / 3)};
  const DoubleWord cubic = two_thirds + DoubleWord{tail, like(x, 0)};
  return times_ln2(n) + s * (DoubleWord{like(x, 2), like(x, 0)} + square * cubic);
}

/// ln x + `correction`, which is small. Since 2 s = f - s f, the largest term is the exact f.
Expr corrected_log(Expr x, Expr correction) {
  const auto [n, f] = factors_of(x);
  const Expr s = f / (f + 2);
  const Expr tail = s * s * series(s * s, largest_z, [](int k) { return 2.0 / (2 * k + 3); });
  const auto [high, low] = times_ln2(n);
  const Expr special = select(eq(x, 0), -infinity, select(x < 0, not_a_number, x));
  return select(x > 0 && x < infinity, high + (f + fma(s, tail - f, low + correction)), special);
}

/// e^(x^2) erfc(x) for x from 1 to 6: a Chebyshev fit in (x - 3) / (x + 3), lowest power first.
Expr scaled_erfc(Expr x) {
  constexpr std::array coefficients{
      0.17900115118138996,    -0.3262335600430372,    0.24560380171233487,    -0.15011593650077898,
      0.07166583719747308,    -0.024392499318915004,  0.004269136356961225,   0.0007077464666941425,
      -0.0005970624964924544, 4.525434558991009e-05,  6.406279226046039e-05,  -1.2845780030775907e-05,
      -8.00978093907608e-06,  2.0135111426447427e-06, 1.2755818949624478e-06, 3.381355142042904e-09};
  const Expr t = (x - 3) / (x + 3);
  Expr sum = like(x, 0);
  for (const double coefficient : std::views::reverse(coefficients)) sum = fma(sum, t, coefficient);
  return sum;
}

/// e^x / 2, which is finite a little further than e^x is.
Expr half_exp(Expr x) {
  const auto [n, excess] = split_exp(x, like(x, 0));
  return Exponential{n - 1, excess}.value(like(x, 1));
}

/// ln(1 + excess), or ln(2 x), which equals it, where the square in `excess` might overflow.
Expr area(Expr x, Expr excess) {
  const Expr is_huge = x > 0x1p60;
  const Expr logarithm = log1p(select(is_huge, x, excess));
  return select(is_huge, logarithm + std::numbers::ln2, logarithm);
}

/// From this exponent on, only 1 has a finite, non-zero power.
Expr saturated(Expr y) { return clamp(y, -0x1p64, 0x1p64); }

/// x^y with C's special cases, from the `power` of a finite |x| > 0.
Expr signed_power(Expr x, Expr y, Expr power) {
  const Expr is_extreme = eq(x, 0) || eq(abs(x), infinity);
  const Expr magnitude = select(is_extreme, select(eq(eq(x, 0), y < 0), like(x, infinity), 0), power);
  const Expr is_whole = eq(floor(y), y);
  const Expr is_odd = is_whole && ne(floor(y / 2), y / 2);
  const Expr is_undefined = ne(x, x) || ne(y, y) || (x < 0 && !is_extreme && !is_whole);
  const Expr result =
      select(is_undefined, not_a_number, select(is_odd, with_sign_of(x, magnitude), magnitude));
  return select(eq(x, 1) || eq(y, 0), 1, result);
}

}  // namespace

Expr exp(Expr x) { return split_exp(x, like(x, 0)).value(like(x, 1)); }

/// e^x - 1 = 2^n (1 - 2^-n + excess)
Expr expm1(Expr x) {
  constexpr int past_any_digit = 64;
  const Exponential parts = split_exp(max(x, -past_any_digit * std::numbers::ln2), like(x, 0));
  return select(eq(x, 0), x, parts.value(1 - power_of_two(x, -min(parts.n, past_any_digit))));
}

Expr log(Expr x) { return corrected_log(x, like(x, 0)); }

Expr log1p(Expr x) {
  const Expr rounded = x + 1;
  return select(eq(rounded, 1), x, corrected_log(rounded, (x - (rounded - 1)) / rounded));
}

Expr pow(Expr x, Expr y) {
  const DoubleWord logarithm = double_word_log(abs(x));
  const DoubleWord product =
      fast_two_sum(logarithm.high, logarithm.low) * DoubleWord{saturated(y), like(y, 0)};
  const auto [high, low] = fast_two_sum(product.high, product.low);
  return signed_power(x, y, split_exp(high, low).value(like(x, 1)));
}

Expr pow_through_float64(Expr x, Expr y) {
  constexpr int digits = 34;            // float32's, and those that the largest exponent uses up
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  constexpr double out_of_range = 200;
  const auto wide = [](Expr value) { return cast(DType::float64, value); };
  const auto [n, f] = factors_of(abs(x));
  const Expr s = wide(f) / (wide(f) + 2);
  const Expr ratio =
      series(s * s, largest_z, digits, [](int k) { return 2 * std::numbers::log2e / (2 * k + 1); });
  const Expr exponent = clamp(wide(saturated(y)) * fma(s, ratio, wide(n)), -out_of_range, out_of_range);
  const Expr shifted = exponent + rounder;
  const Expr mantissa = series(exponent - (shifted - rounder), 0.5, digits,
                               [](int k) { return std::pow(std::numbers::ln2, k) / factorial(k); });
  const Expr scaled = bits_of(mantissa) + (bits_of(shifted) << format_of(mantissa).fraction_bits);
  return signed_power(x, y, like(x, bitcast(DType::float64, scaled)));
}

Expr erf(Expr x) {
  const Expr small = x * series(x * x, 1, [](int k) {
                       return 2 * std::numbers::inv_sqrtpi * alternating(k) / (factorial(k) * (2 * k + 1));
                     });
  const Expr a = min(abs(x), 6);
  return select(a < 1, small, with_sign_of(x, 1 - elementary::exp(-a * a) * scaled_erfc(a)));
}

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
