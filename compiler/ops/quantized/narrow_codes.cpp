#include "compiler/ops/quantized/narrow_codes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "compiler/ops/core/elementwise.hpp"

namespace ingot {
namespace {

using Specials = NarrowFormat::Specials;

constexpr int infinity_bits = 0x7f800000;
constexpr int nan_bits = 0x7fc00000;

/// The layout of a float32 or a float64.
struct WideFormat {
  explicit WideFormat(DType dtype)
      : mantissa_bits(dtype == DType::float64 ? 52 : 23), bias(dtype == DType::float64 ? 1023 : 127) {}

  /// An exponent, moved into its field.
  [[nodiscard]] int64_t field(int64_t exponent) const { return exponent << mantissa_bits; }

  int mantissa_bits;
  int bias;
};

Expr as_bits(Expr real) { return bitcast(unsigned_like(real.dtype()), real); }

Expr float_code(NarrowFormat format, Expr x, bool saturates) {
  const WideFormat wide(x.dtype());
  const Expr magnitude = abs(x);
  const int dropped = wide.mantissa_bits - format.mantissa_bits;
  const Expr rebiased = as_bits(magnitude) - wide.field(wide.bias - format.bias);
  const Expr normal = (rebiased + ((int64_t{1} << (dropped - 1)) - 1) + (rebiased >> dropped & 1)) >> dropped;
  // This number's last place is the least subnormal, so a sum with it has the rounded code at the bottom.
  const Expr anchor = cast(x.dtype(), std::ldexp(1.0, 1 - format.bias + dropped));
  const Expr subnormal = as_bits(magnitude + anchor) - as_bits(anchor);

  const bool has_nan = format.specials != Specials::none;
  const Expr code = min(select(magnitude < std::ldexp(1.0, 1 - format.bias), subnormal, normal),
                        format.largest() + (has_nan && !saturates ? 1 : 0));
  Expr sign = as_bits(x) >> (bits_of(x.dtype()) - format.bits) & format.sign_bit();
  if (format.specials == Specials::nan_for_minus_0) sign = select(eq(code, 0), 0, sign);
  return select(eq(x, x), sign | code, has_nan ? sign | format.nan() : format.nan());
}

Expr e8m0_code(Expr x, Narrowing how) {
  const WideFormat wide(x.dtype());
  const Expr bounded = clamp(x, 0x1p-127, 0x1p127);
  // The least of these is subnormal in float32, but twice it is not.
  const Expr bits = select(bounded < 1, as_bits(bounded * 2) - wide.field(1), as_bits(bounded));
  const int64_t carry = how.direction == Narrowing::Direction::up     ? wide.field(1) - 1
                        : how.direction == Narrowing::Direction::down ? 0
                                                                      : wide.field(1) / 2;
  const Expr code = ((bits + carry) >> wide.mantissa_bits) - (wide.bias - e8m0_bias);
  return select(eq(x, how.saturates ? x : bounded), code, e8m0_nan);
}

Expr integer_code(DType narrow, Expr x) {
  const int mask = (1 << bits_of(narrow)) - 1;
  if (is_float(x.dtype())) {
    const int lowest = lowest_integer(narrow);
    x = cast(DType::int32, select(round(x) >= lowest && round(x) <= lowest + mask, round(x), 0));
  }
  return cast(DType::uint8, x) & mask;
}

Expr encoded(DType narrow, Expr x, Narrowing how) {
  if (is_half(x.dtype())) x = cast(DType::float32, x);
  if (is_narrow_integer(narrow)) return integer_code(narrow, x);
  // An integer that float32 would round is out of range for all types but one.
  const bool is_exponent = narrow == DType::float8_e8m0fnu;
  if (!is_float(x.dtype())) x = cast(is_exponent ? DType::float64 : DType::float32, x);
  return cast(DType::uint8,
              is_exponent ? e8m0_code(x, how) : float_code(format_of(narrow), x, how.saturates));
}

Expr sign_of(NarrowFormat format, Expr code) { return code >> (format.bits - 1) << 31; }

/// Those of the float32.
Expr float_bits(NarrowFormat format, Expr code) {
  const Expr finite = as_bits(finite_value(format, code));
  if (format.specials == Specials::none) return finite;
  if (format.specials == Specials::nan_for_minus_0) return select(eq(code, format.nan()), nan_bits, finite);
  const Expr magnitude = code & (format.sign_bit() - 1);
  const Expr is_infinite =
      format.specials == Specials::infinity_and_nan && eq(magnitude, format.largest() + 1);
  const Expr sign = sign_of(format, code);
  return select(magnitude <= format.largest(), finite,
                select(is_infinite, sign | infinity_bits, sign | nan_bits));
}

Expr e8m0_bits(Expr code) { return select(eq(code, e8m0_nan), nan_bits, max(code << 23, 1 << 22)); }

Expr decoded(DType narrow, Expr code) {
  if (is_narrow_integer(narrow)) {
    const int sign = -lowest_integer(narrow);
    return (bitcast(DType::int8, code & ((1 << bits_of(narrow)) - 1)) ^ sign) - sign;
  }
  code = cast(DType::uint32, code);
  const Expr bits = narrow == DType::float8_e8m0fnu ? e8m0_bits(code) : float_bits(format_of(narrow), code);
  return bitcast(DType::bfloat16, cast(DType::uint16, bits >> 16));
}

/// Looks each code up, which is far faster than interpreting the formula.
Tensor decoded(DType narrow, const Tensor& codes) {
  const DType dtype = is_narrow_integer(narrow) ? DType::int8 : DType::bfloat16;
  if (dtype == DType::int8 && lowest_integer(narrow) == 0) return reinterpreted(dtype, codes);
  Tensor table(dtype, {1 << bits_of(narrow)});
  for (int code = 0; code < table.size(); ++code) table.set_real(code, narrow_value(narrow, code));
  Tensor numbers(dtype, codes.shape());
  with_storage_type(dtype, [&]<class T>(T) {
    std::ranges::transform(
        codes.elements<uint8_t>(), numbers.elements<T>().begin(),
        [entries = table.elements<T>()](uint8_t code) { return entries[code & (entries.size() - 1)]; });
  });
  return numbers;
}

/// The narrowest first. The numbers of the 6-bit types are among theirs.
constexpr std::array weight_floats{DType::float4_e2m1fn, DType::float8_e4m3fn, DType::float8_e4m3fnuz,
                                   DType::float8_e5m2, DType::float8_e5m2fnuz};

Tensor finite_levels(DType narrow) {
  Tensor levels(DType::float32, {1 << bits_of(narrow)});
  for (int code = 0; code < levels.size(); ++code) {
    if (const double value = narrow_value(narrow, code); std::isfinite(value)) levels.set_real(code, value);
  }
  return levels;
}

/// For each bfloat16 number, the first of `levels` that it is.
std::optional<Tensor> positions_in(const Tensor& levels, const Tensor& numbers) {
  constexpr int16_t absent = -1;
  std::vector<int16_t> position_of(1 << 16, absent);
  for (auto position = static_cast<int16_t>(levels.size()); position-- > 0;) {
    position_of[to_bfloat16(levels.elements<float>()[position])] = position;
  }
  Tensor positions(DType::uint8, numbers.shape());
  uint8_t* next = positions.elements<uint8_t>().data();
  for (const uint16_t number : numbers.elements<uint16_t>()) {
    if (position_of[number] == absent) return std::nullopt;
    *next++ = position_of[number];
  }
  return positions;
}

}  // namespace

Value encoded(DType narrow, Value x, Narrowing how) {
  return map(x, [&](Expr number) { return encoded(narrow, number, how); });
}

Value decoded(DType narrow, Value codes) {
  if (codes.constant() != nullptr) return codes.builder().constant(decoded(narrow, *codes.constant()));
  return map(codes, [&](Expr code) { return decoded(narrow, code); });
}

// No step makes a subnormal float32, since processors are slow to compute with those.
Expr finite_value(NarrowFormat format, Expr code) {
  const WideFormat wide(DType::float32);
  const Expr moved = (code & (format.sign_bit() - 1)) << (wide.mantissa_bits - format.mantissa_bits);
  const Expr normal = bitcast(DType::float32, moved + wide.field(wide.bias - format.bias));
  const Expr subnormal = fma(normal, 2, -std::ldexp(1.0, 1 - format.bias));
  return bitcast(DType::float32,
                 as_bits(select(subnormal < normal, subnormal, normal)) | sign_of(format, code));
}

std::optional<FloatCodes> as_float_codes(const Tensor& numbers) {
  for (const DType narrow : weight_floats) {
    const Tensor levels = finite_levels(narrow);
    if (const auto codes = positions_in(levels, numbers)) return FloatCodes{*codes, levels};
  }
  return std::nullopt;
}

std::optional<NarrowFormat> format_with_levels(const Tensor& levels) {
  for (const DType narrow : weight_floats) {
    const Tensor candidate = finite_levels(narrow);
    if (std::ranges::equal(candidate.bytes(), levels.bytes())) return format_of(narrow);
  }
  return std::nullopt;
}

}  // namespace ingot
