#include "compiler/codegen/cpu/subroutines.hpp"

#include <cstdint>
#include <string>

#include "compiler/ir/expr/elementary/floats.hpp"
#include "compiler/ir/expr/elementary/functions.hpp"
#include "compiler/ir/loop/code.hpp"

namespace ingot {
namespace {

using elementary::bits_of;
using elementary::Format;
using elementary::format_of;
using elementary::infinity;
using elementary::like;
using elementary::not_a_number;
using elementary::power_of_two;

/// A finite x > 0, subnormal or not, as mantissa * 2^(exponent - fraction_bits). The mantissa has its leading
/// one.
struct Unpacked {
  Expr mantissa;
  Expr exponent;
};

Unpacked unpack(Code& code, Expr x) {
  const Format format = format_of(x);
  const int shift = format.fraction_bits;
  const int64_t leading_one = int64_t{1} << shift;
  const Expr is_subnormal = bits_of(x) < leading_one;
  const Expr bits = code.let("bits", bits_of(x * select(is_subnormal, like(x, leading_one), 1)));
  const Expr exponent = cast(DType::int32, bits >> shift) - format.bias;
  return {code.let("mantissa", (bits & (leading_one - 1)) | leading_one),
          code.let("exponent", select(is_subnormal, exponent - shift, exponent))};
}

/// Long division of the mantissas, by almost a mantissa's digits at a time. Each part of the quotient is
/// estimated in floats, to within 3/8 before it is truncated. So the rest stays under twice the divisor
/// either way, and is exact although its terms wrap.
Expr remainder(Code& code, Expr x, Expr y) {
  const Format format = format_of(x);
  const Unpacked a = unpack(code, abs(x));
  const Unpacked b = unpack(code, abs(y));
  const Expr is_defined = abs(x) < infinity && abs(y) > 0;
  const Expr divides = code.let("divides", is_defined && abs(x) >= abs(y));
  const Expr reciprocal = code.let("reciprocal", 1 / like(x, b.mantissa));
  const Expr rest = code.let("rest", a.mantissa);
  const Expr digits = code.let("digits", select(divides, a.exponent - b.exponent, 0));
  code.repeat(reduce_lanes(Op::max, digits > 0), [&] {
    const Expr step = min(digits, format.fraction_bits - 3);
    const Expr quotient = cast(format.integer, like(x, rest) * (reciprocal * power_of_two(x, step)));
    code.assign(rest, (rest << cast(format.integer, step)) - quotient * b.mantissa);
    code.assign(digits, digits - step);
  });
  code.assign(rest, select(rest < 0, rest + 2 * b.mantissa, rest));
  code.assign(rest, select(rest < b.mantissa, rest, rest - b.mantissa));

  const Expr exponent = b.exponent - format.fraction_bits;
  const Expr half = exponent >> 1;  // in two steps, since the power alone may be out of range
  const Expr magnitude = like(x, rest) * power_of_two(x, half) * power_of_two(x, exponent - half);
  return select(divides, elementary::with_sign_of(x, magnitude), select(is_defined, x, not_a_number));
}

/// A binary digit at a time, with one more to round by: no root lies halfway between two floats.
Expr square_root(Code& code, Expr x) {
  const Format format = format_of(x);
  const auto integer = [&](Expr value) { return cast(format.integer, value); };
  const auto [mantissa, exponent] = unpack(code, abs(x));
  const Expr rest = code.let("rest", mantissa << integer(1 + (exponent & 1)));
  const Expr root = code.let("root", splat(integer(0), x->lanes));
  const Expr digit = code.let("digit", integer(int64_t{2} << format.fraction_bits));
  code.repeat(digit > 0, [&] {
    const Expr trial = 2 * root + digit;
    const Expr fits = code.let("fits", trial <= rest);
    code.assign(rest, 2 * select(fits, rest - trial, rest));
    code.assign(root, select(fits, root + digit, root));
    code.assign(digit, digit >> 1);
  });
  // The root's leading one adds 1 to the exponent.
  const Expr bits =
      (integer((exponent >> 1) + (format.bias - 1)) << format.fraction_bits) + ((root + 1) >> 1);
  return select(x > 0 && x < infinity, bitcast(x.dtype(), bits), select(x < 0, not_a_number, x));
}

}  // namespace

Kernel subroutine_for(Op op, DType dtype, int lanes) {
  Code code;
  const Expr all = ramp(0, 1, lanes);
  Exprs x{code.buffer("x", dtype, lanes, Scope::input)[all]};
  if (op == Op::mod || op == Op::pow) x.push_back(code.buffer("y", dtype, lanes, Scope::input)[all]);
  const Buffer result = code.buffer("result", dtype, lanes, Scope::output);
  code.store(result[all], op == Op::mod    ? remainder(code, x[0], x[1])
                          : op == Op::sqrt ? square_root(code, x[0])
                                           : elementary::expanded(make(op, x)));
  return code.finish(std::string(name_of(op)));
}

}  // namespace ingot
