// The trigonometric functions and their inverses.
#include <array>
#include <bit>
#include <numbers>
#include <span>

#include "compiler/ir/expr/elementary/floats.hpp"
#include "compiler/ir/expr/elementary/functions.hpp"

namespace ingot::elementary {
namespace {

using std::numbers::pi;

/// The binary digits of 2 / pi, with 64 before the point.
constexpr auto two_over_pi = std::to_array<uint32_t>(
    {0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
     0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
     0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
     0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
     0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046});
constexpr int digits_before_point = 64;

Expr narrow(Expr value) { return cast(DType::uint32, value); }
Expr wide(Expr value) { return cast(DType::uint64, value); }

/// `count` words of 2 / pi from the digit `first` on, the least significant first. An expression cannot index
/// a table, so the table is shifted by each bit of the position in turn.
Exprs digits_from(Expr first, unsigned largest_first, size_t count) {
  Exprs words;
  for (const uint32_t word : two_over_pi) words.push_back(narrow(word));
  for (unsigned step = std::bit_floor(largest_first / 32); step > 0; step /= 2) {
    const Expr is_taken = ne(first & (32 * step), 0);
    for (size_t i = 0; i < count + step && i + step < words.size(); ++i) {
      words[i] = select(is_taken, words[i + step], words[i]);
    }
  }
  Exprs window;
  for (size_t i = count; i > 0; --i) {
    window.push_back(narrow(((wide(words[i - 1]) << 32) | wide(words[i])) >> wide(32 - (first & 31))));
  }
  return window;
}

/// The low words of a product, as many as `a` has. All are least significant first.
Exprs low_product(const Exprs& a, const Exprs& b) {
  Exprs product(a.size(), narrow(0));
  for (size_t j = 0; j < b.size(); ++j) {
    Expr carry = wide(0);
    for (size_t i = 0; i + j < a.size(); ++i) {
      const Expr sum = wide(a[i]) * wide(b[j]) + wide(product[i + j]) + carry;
      product[i + j] = narrow(sum);
      carry = sum >> 32;
    }
  }
  return product;
}

/// An angle as whole quarter turns, and a rest of at most pi / 4 either way.
struct Angle {
  Expr quarters;
  Expr rest;
};

/// Payne and Hanek's reduction of x >= 0. With x = m 2^e, the digits of 2 / pi that 2^e makes multiples of 4
/// only add whole turns. The next ones, times m, give the quarter turns in fixed point.
Angle reduced(Expr x) {
  const Format format = format_of(x);
  const auto mantissa_words = static_cast<size_t>(size_of(x.dtype()) / 4);
  const int64_t leading_one = int64_t{1} << format.fraction_bits;
  const Expr m = (bits_of(x) & (leading_one - 1)) | leading_one;
  Exprs mantissa{narrow(m)};
  if (mantissa_words == 2) mantissa.push_back(narrow(m >> 32));

  // Thrice the type's width covers what the float nearest to a multiple of pi / 2 cancels.
  const int to_first_digit = digits_before_point - 2 - format.fraction_bits - format.bias;
  const Expr first = narrow(bits_of(x) >> format.fraction_bits) + to_first_digit;
  Exprs turns =
      low_product(digits_from(first, 2 * format.bias + to_first_digit, 3 * mantissa_words), mantissa);

  // Two bits lie before the point. Past a half, the rest is negative, and the complement is its magnitude.
  const Expr top = turns.back();
  const Expr past_half = (top >> 29) & 1;
  for (Expr& word : turns) word = word ^ -past_half;
  turns.back() = turns.back() & 0x3fffffff;
  Expr fraction = like(x, turns[0]);
  for (size_t i = 1; i < turns.size(); ++i) fraction = fma(fraction, 0x1p-32, like(x, turns[i]));
  const Expr magnitude = fraction * (0x1p-30 * pi / 2);

  const Expr is_small = x <= pi / 4;
  const Expr rest = select(x < infinity, select(eq(past_half, 0), magnitude, -magnitude), not_a_number);
  return {select(is_small, 0, (top >> 30) + past_half), select(is_small, x, rest)};
}

/// Cody and Waite's reduction of a moderate x >= 0. All parts of pi / 2 but the last have 33 digits, so their
/// products with the quarter turns are exact.
Angle reduced_by_parts(Expr x) {
  constexpr std::array parts{0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  Expr rest = cast(DType::float64, x);
  const Expr shifted = fma(rest, 2 / pi, rounder);
  for (const double part : std::span(parts).first(x.dtype() == DType::float32 ? 3 : 4)) {
    rest = fma(shifted - rounder, -part, rest);
  }
  return {narrow(bits_of(shifted)), like(x, rest)};
}

constexpr double largest_square = pi * pi / 16;

Expr small_sin(Expr r) {
  const Expr z = r * r;
  return fma(r * z, series(z, largest_square, [](int k) { return -alternating(k) / factorial(2 * k + 3); }),
             r);
}

Expr small_cos(Expr r) {
  return series(r * r, largest_square, [](int k) { return alternating(k) / factorial(2 * k); });
}

Expr sine_of(const Angle& angle) {
  const Expr value = select(eq(angle.quarters & 1, 0), small_sin(angle.rest), small_cos(angle.rest));
  return select(eq(angle.quarters & 2, 0), value, -value);
}

/// `angle` is the magnitude of `x`.
Expr periodic(Op op, Expr x, const Angle& angle) {
  if (op == Op::sin) return with_sign_of(x, sine_of(angle));
  if (op == Op::cos) return sine_of({angle.quarters + 1, angle.rest});
  const Expr is_even = eq(angle.quarters & 1, 0);
  const Expr sine = small_sin(angle.rest);
  const Expr cosine = small_cos(angle.rest);
  return with_sign_of(x, select(is_even, sine, -cosine) / select(is_even, cosine, sine));
}

/// For t >= 0: the nearest of 0, pi / 4 and pi / 2, and a series for the difference.
Expr arctangent(Expr t) {
  constexpr double bound = std::numbers::sqrt2 - 1;  // tan(pi / 8)
  const auto choose = [&](Expr low, Expr middle, Expr high) {
    return select(t <= bound, like(t, low), select(t < 1 / bound, like(t, middle), like(t, high)));
  };
  const Expr r = choose(t, t - 1, -1) / choose(1, t + 1, t);
  const Expr z = r * r;
  const Expr tail = series(z, bound * bound, [](int k) { return -alternating(k) / (2 * k + 3); });
  return choose(0, pi / 4, pi / 2) + fma(r * z, tail, r);
}

}  // namespace

Expr of_angle(Op op, Expr x) { return periodic(op, x, reduced(abs(x))); }

Expr of_moderate_angle(Op op, Expr x) { return periodic(op, x, reduced_by_parts(abs(x))); }

Expr asin(Expr x) { return with_sign_of(x, arctangent(abs(x) / sqrt((1 - x) * (1 + x)))); }

Expr acos(Expr x) { return 2 * arctangent(sqrt((1 - x) / (1 + x))); }

Expr atan(Expr x) { return with_sign_of(x, arctangent(abs(x))); }

}  // namespace ingot::elementary
