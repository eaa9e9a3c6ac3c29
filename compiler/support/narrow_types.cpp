#include "compiler/support/narrow_types.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Specials = NarrowFormat::Specials;

double float_value(NarrowFormat format, int code) {
  const int magnitude = code & (format.sign_bit() - 1);
  const int exponent = magnitude >> format.mantissa_bits;
  const int units = magnitude - (std::max(exponent - 1, 0) << format.mantissa_bits);
  double value = std::ldexp(units, std::max(exponent, 1) - format.bias - format.mantissa_bits);
  if (magnitude > format.largest() ||
      (format.specials == Specials::nan_for_minus_0 && code == format.nan())) {
    const bool is_infinite =
        format.specials == Specials::infinity_and_nan && magnitude == format.largest() + 1;
    value = is_infinite ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
  }
  return (code & format.sign_bit()) != 0 ? -value : value;
}

int float_code(NarrowFormat format, double value) {
  if (std::isnan(value)) return format.nan();
  const double magnitude = std::min(std::abs(value), float_value(format, format.largest()));
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  int code = ((exponent + format.bias - 1) << format.mantissa_bits) +
             static_cast<int>(std::ldexp(magnitude, format.mantissa_bits - exponent));
  if (std::isinf(value) && format.specials == Specials::infinity_and_nan) ++code;
  const bool has_sign = std::signbit(value) && (code != 0 || format.specials != Specials::nan_for_minus_0);
  return has_sign ? code | format.sign_bit() : code;
}

}  // namespace

int bits_of(DType dtype) {
  switch (dtype) {
    case DType::float6_e2m3fn:
    case DType::float6_e3m2fn: return 6;
    case DType::float4_e2m1fn:
    case DType::int4:
    case DType::uint4: return 4;
    case DType::int2:
    case DType::uint2: return 2;
    default: return 8 * static_cast<int>(size_of(dtype));
  }
}

int64_t packed_bytes(DType dtype, int64_t count) {
  return is_narrow(dtype) ? (count * bits_of(dtype) + 7) / 8 : count * size_of(dtype);
}

int lowest_integer(DType dtype) {
  return dtype == DType::int4 || dtype == DType::int2 ? -(1 << (bits_of(dtype) - 1)) : 0;
}

NarrowFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn: return {8, 3, 7, Specials::nan_on_top};
    case DType::float8_e4m3fnuz: return {8, 3, 8, Specials::nan_for_minus_0};
    case DType::float8_e5m2: return {8, 2, 15, Specials::infinity_and_nan};
    case DType::float8_e5m2fnuz: return {8, 2, 16, Specials::nan_for_minus_0};
    case DType::float6_e2m3fn: return {6, 3, 1, Specials::none};
    case DType::float6_e3m2fn: return {6, 2, 3, Specials::none};
    case DType::float4_e2m1fn: return {4, 1, 1, Specials::none};
    default: bug(fmt::format("{} is no narrow float with a mantissa", name_of(dtype)));
  }
}

double narrow_value(DType dtype, uint8_t code) {
  if (is_narrow_integer(dtype)) {
    const int lowest = lowest_integer(dtype);
    return ((code - lowest) & ((1 << bits_of(dtype)) - 1)) + lowest;
  }
  if (dtype != DType::float8_e8m0fnu) return float_value(format_of(dtype), code);
  return code == e8m0_nan ? std::numeric_limits<double>::quiet_NaN() : std::ldexp(1.0, code - e8m0_bias);
}

uint8_t narrow_code(DType dtype, double value) {
  if (is_narrow_integer(dtype)) {
    const int mask = (1 << bits_of(dtype)) - 1;
    const double lowest = lowest_integer(dtype);
    return std::isnan(value) ? 0 : static_cast<int>(std::clamp(value, lowest, lowest + mask)) & mask;
  }
  if (dtype != DType::float8_e8m0fnu) return float_code(format_of(dtype), value);
  return std::isnan(value) ? e8m0_nan : std::ilogb(std::clamp(value, 0x1p-127, 0x1p127)) + e8m0_bias;
}

Tensor reinterpreted(DType dtype, const Tensor& tensor) {
  invariant(size_of(dtype) == size_of(tensor.dtype()), "a reinterpretation must keep the width");
  return {dtype, tensor.shape(), {std::make_shared<Tensor>(tensor), tensor.bytes().data()}};
}

Tensor unpacked(DType dtype, std::vector<int64_t> shape, const Tensor& bytes) {
  Tensor tensor(dtype, std::move(shape));
  const int bits = bits_of(dtype);
  const uint8_t* next = bytes.elements<uint8_t>().data();
  unsigned waiting = 0;
  int waiting_bits = 0;
  for (uint8_t& code : tensor.elements<uint8_t>()) {
    if (waiting_bits < bits) {
      waiting |= unsigned{*next++} << waiting_bits;
      waiting_bits += 8;
    }
    code = waiting & ((1U << bits) - 1);
    waiting >>= bits;
    waiting_bits -= bits;
  }
  return tensor;
}

}  // namespace ingot
