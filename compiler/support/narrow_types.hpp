// The floats of 8 bits and fewer, and the integers narrower than a byte. An element's code is a byte, with
// its bits at the low end and zeros above them.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot {

constexpr bool is_narrow(DType dtype) { return dtype >= DType::float8_e4m3fn; }
constexpr bool is_narrow_integer(DType dtype) { return dtype >= DType::int4; }
constexpr bool is_narrow_float(DType dtype) { return is_narrow(dtype) && !is_narrow_integer(dtype); }
/// A float of any width.
constexpr bool is_real(DType dtype) { return is_float(dtype) || is_narrow_float(dtype); }

/// The type in which a graph holds elements of `dtype`.
constexpr DType code_type(DType dtype) {
  if (dtype == DType::string) return DType::int64;
  return is_narrow(dtype) ? DType::uint8 : dtype;
}

int bits_of(DType dtype);
/// The bytes that so many elements fill when no bits lie between them.
int64_t packed_bytes(DType dtype, int64_t count);

/// Of a narrow integer type.
int lowest_integer(DType dtype);

/// A sign, an exponent and a mantissa, with subnormals.
struct NarrowFormat {
  enum class Specials : uint8_t {
    none,
    nan_on_top,        ///< The largest magnitude is NaN.
    nan_for_minus_0,   ///< The code of -0 is the only NaN.
    infinity_and_nan,  ///< As in IEEE 754.
  };

  int bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  [[nodiscard]] constexpr int sign_bit() const { return 1 << (bits - 1); }
  /// The code of the largest finite number. That of an overflow is the next.
  [[nodiscard]] constexpr int largest() const {
    if (specials == Specials::infinity_and_nan) return sign_bit() - 1 - (1 << mantissa_bits);
    return sign_bit() - (specials == Specials::nan_on_top ? 2 : 1);
  }
  /// The code that NaN becomes, which is `largest` where there is no NaN.
  [[nodiscard]] constexpr int nan() const {
    if (specials == Specials::infinity_and_nan) return largest() + 1 + (1 << (mantissa_bits - 1));
    return specials == Specials::none ? largest() : largest() + 1;
  }
};

/// Of any narrow float but float8_e8m0fnu, which is only an exponent.
NarrowFormat format_of(DType dtype);
inline constexpr int e8m0_bias = 127;
inline constexpr int e8m0_nan = 255;

double narrow_value(DType dtype, uint8_t code);
/// Rounds toward zero, and into the range.
uint8_t narrow_code(DType dtype, double value);

/// The same memory as another type of the same size.
Tensor reinterpreted(DType dtype, const Tensor& tensor);

/// A tensor from `packed_bytes` bytes, which its elements fill from the lowest bit up.
Tensor unpacked(DType dtype, std::vector<int64_t> shape, const Tensor& bytes);

}  // namespace ingot
