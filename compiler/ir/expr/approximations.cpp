// The coefficients are minimax fits for relative error, lowest power first.
#include "compiler/ir/expr/expansions.hpp"

#include <array>
#include <bit>
#include <initializer_list>
#include <limits>
#include <numbers>

#include "compiler/ir/expr/elementary/functions.hpp"
#include "compiler/ir/expr/shape.hpp"

namespace ingot {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
constexpr double ln2_high = 0.693359375;
constexpr double ln2_low = std::numbers::ln2 - ln2_high;
constexpr double rounder = 0x1.8p23 + 127;  // adding it leaves the nearest integer, plus 127, in the low bits

Expr horner(Expr x, std::initializer_list<double> coefficients) {
  auto coefficient = std::rbegin(coefficients);
  Expr sum = *coefficient;
  while (++coefficient != std::rend(coefficients)) sum = fma(sum, x, *coefficient);
  return sum;
}

/// e^x = mantissa * 2^n, with the mantissa near 1. The low bits of `biased` are n + 127.
struct Exponential {
  Expr mantissa;
  Expr biased;
};

/// Of (e^r - 1 - r) / r^2.
constexpr std::array exp_tail{0.499992281, 0.166671167, 0.0418906526, 0.0083124673};

Exponential split_exp(Expr x) {
  const Expr shifted = fma(x, std::numbers::log2e, rounder);
  const Expr n = shifted - rounder;
  const Expr r = fma(n, -ln2_low, fma(n, -ln2_high, x));
  // In pairs of terms: an epilogue waits on the length of this chain, not on the number of its operations.
  const Expr square = r * r;
  const Expr tail = fma(fma(r, exp_tail[3], exp_tail[2]), square, fma(r, exp_tail[1], exp_tail[0]));
  return {fma(tail, square, r + 1), bitcast(DType::int32, shifted)};
}

/// 2^n from n + 127; 0 for n = -127, and infinite for n = 128.
Expr power_of_two(Expr biased) { return bitcast(DType::float32, biased << 23); }

Expr approximate_exp(Expr x) {
  // At the lower limit both halves of 2^n are exactly zero, so a very negative x causes no slow underflow.
  const auto [mantissa, biased] = split_exp(clamp(x, -254 * std::numbers::ln2, 89.0));
  const Expr sum = biased + (127 - std::bit_cast<int32_t>(0x1.8p23F));  // of the halves' biased exponents
  const Expr half = sum >> 1;  // in two steps, since 2^n alone may be out of range
  return mantissa * power_of_two(half) * power_of_two(sum - half);
}

/// Where a power of two in one step runs out. Past these, exp is taken as 0 and as infinite.
constexpr double least_exponent = -127 * std::numbers::ln2;
constexpr double greatest_exponent = 128 * std::numbers::ln2;

bool is_number(Expr expr, double value) { return expr == cast(DType::float32, value); }

/// The x of 1 / (1 + exp(x)).
std::optional<Expr> logistic_exponent(Expr expr) {
  const bool matches = expr.is(Op::div) && is_number(expr[0], 1) && expr[1].is(Op::add) &&
                       is_number(expr[1][0], 1) && expr[1][1].is(Op::exp);
  return matches ? std::optional(expr[1][1][0]) : std::nullopt;
}

/// Softmax's exp(min(x, 0)) and the logistic function have no use for the ends of exp's range.
std::optional<Expr> approximate_bounded_exp(Expr expr, Rewriter& rewrite) {
  if (expr.is(Op::exp) && expr[0].is(Op::min) && is_number(expr[0][1], 0)) {
    const auto [mantissa, biased] = split_exp(max(rewrite(expr[0]), least_exponent));
    return mantissa * power_of_two(biased);
  }
  const auto exponent = logistic_exponent(expr);
  if (!exponent) return std::nullopt;
  const auto [mantissa, biased] = split_exp(clamp(rewrite(*exponent), least_exponent, greatest_exponent));
  return 1 / fma(mantissa, power_of_two(biased), 1);
}

/// x / (1 + exp(-x)), with half of the logistic function's multiplications. Where exp(-x) is 2^(n + r), 2^r
/// is taken as q(r) / q(-r) for a quadratic q, which shares the division.
Expr approximate_silu(Expr x) {
  // Integer minima leave the multipliers alone. They lose a NaN, which the last factor brings back.
  constexpr float limit = 88;
  const Expr below = min(bitcast(DType::int32, x), std::bit_cast<int32_t>(limit));
  const Expr within =
      bitcast(DType::float32, min(bitcast(DType::uint32, below), std::bit_cast<uint32_t>(-limit)));
  const Expr shifted = fma(within, -std::numbers::log2e, rounder);
  const Expr r = fma(within, -std::numbers::log2e, rounder - shifted);
  const auto q = [](Expr root) { return fma(root, root, 6.21288388); };
  constexpr double vertex = 4.33891964;
  const Expr denominator = q(r - vertex);
  return x * (denominator / fma(q(r + vertex), power_of_two(bitcast(DType::int32, shifted)), denominator));
}

/// The x of x * (1 / (1 + exp(-x))).
std::optional<Expr> silu_argument(Expr expr) {
  for (size_t side = 0; expr.is(Op::mul) && side < 2; ++side) {
    if (const auto exponent = logistic_exponent(expr[1 - side]); exponent && *exponent == -expr[side])
      return expr[side];
  }
  return std::nullopt;
}

/// ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2).
Expr approximate_log(Expr x) {
  const Expr is_subnormal = x < std::numeric_limits<float>::min();
  const Expr bits = bitcast(DType::int32, select(is_subnormal, x * 0x1p23, x));
  const Expr exponent = (bits - bitcast(DType::int32, cast(DType::float32, 1 / std::numbers::sqrt2))) >> 23;
  const Expr m = bitcast(DType::float32, bits - (exponent << 23));
  const Expr n = cast(DType::float32, select(is_subnormal, exponent - 23, exponent));
  const Expr s = (m - 1) / (m + 1);
  const Expr log_m = s * horner(s * s, {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9});
  const Expr result = fma(n, ln2_high, fma(n, ln2_low, log_m));
  const Expr special = select(eq(x, 0), -infinity, select(x < 0, std::numeric_limits<float>::quiet_NaN(), x));
  return select(x > 0 && x < infinity, result, special);
}

/// x P(x^2) / Q(x^2) up to `limit`, where the function rounds to 1.
Expr odd_saturating(Expr x, double limit, std::initializer_list<double> p, std::initializer_list<double> q) {
  x = clamp(x, -limit, limit);
  return clamp(x * horner(x * x, p) / horner(x * x, q), -1, 1);
}

// The limits lie a little past the fitted ranges, where the ratios exceed 1 however they are rounded.
Expr approximate_tanh(Expr x) {
  return odd_saturating(x, 10, {1, 0.133810267, 0.00349558913, 2.06090972e-05, 1.335468e-08},
                        {1, 0.467143416, 0.0258769859, 0.000328563649, 7.77656624e-07});
}

Expr approximate_erf(Expr x) {
  return odd_saturating(
      x, 4.3, {1.12837911, 0.190407053, 0.0527488068, 0.00376564381, 0.000284883543, 2.05008564e-06},
      {1, 0.502076626, 0.11410936, 0.0149692697, 0.00116254238, 3.80917409e-05});
}

/// GELU's 1 + erf(x). The sum would cancel for a negative x, so this squares a fit to sqrt(erfc(|x|)).
Expr approximate_one_plus_erf(Expr x) {
  constexpr double limit = 4;  // where erfc is too small to change 1
  const Expr a = min(abs(x), limit);
  const Expr root = (limit - a) *
                    horner(a, {0.25, -0.115869157, 0.00236215955, 0.00554971583, -0.000668588968}) /
                    horner(a, {1, -0.149293631, 0.200356796, 0.0101946257, 0.00301374006, 0.00509778364});
  return select(x < 0, root * root, 2 - root * root);
}

std::optional<Expr> expand(Expr expr, Rewriter& rewrite) {
  if (!is_library_function(expr->op)) return std::nullopt;
  const Expr call = rebuild(expr, rewrite(expr->operands));
  return is_library_function(call->op) ? elementary::expanded(call) : call;
}

}  // namespace

bool is_logistic(Expr expr) { return logistic_exponent(expr).has_value(); }

Rewriter approximating_functions() {
  return Rewriter([](Expr expr, Rewriter& rewrite) -> std::optional<Expr> {
    if (is_size_formula(expr)) return expr;
    if (expr.dtype() != DType::float32) return std::nullopt;
    if (const auto x = silu_argument(expr)) return approximate_silu(rewrite(*x));
    if (auto cheaper = approximate_bounded_exp(expr, rewrite)) return cheaper;
    if (expr.is(Op::add) && is_number(expr[0], 1) && expr[1].is(Op::erf)) {
      return approximate_one_plus_erf(rewrite(expr[1][0]));
    }
    switch (expr->op) {
      case Op::exp: return approximate_exp(rewrite(expr[0]));
      case Op::log: return approximate_log(rewrite(expr[0]));
      case Op::tanh: return approximate_tanh(rewrite(expr[0]));
      case Op::erf: return approximate_erf(rewrite(expr[0]));
      default: return std::nullopt;
    }
  });
}

Expr exp_of_nonpositive(Expr x) {
  x = max(x, least_exponent);
  const Expr shifted = fma(x, std::numbers::log2e, rounder);
  const Expr r = fma(shifted - rounder, -std::numbers::ln2, x);
  return horner(r, {1, 1, exp_tail[0], exp_tail[1], exp_tail[2], exp_tail[3]}) *
         power_of_two(bitcast(DType::int32, shifted));
}

Rewriter expanding_library_functions() {
  return Rewriter([approximate = approximating_functions(), expand_rest = Rewriter(expand)](
                      Expr expr, Rewriter&) mutable { return expand_rest(approximate(expr)); });
}

}  // namespace ingot
