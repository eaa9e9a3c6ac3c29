// Element types, and conversions for the two that C++ lacks.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

enum class DType : uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,   ///< For storage only: arithmetic happens in float32.
  bfloat16,  ///< Likewise.
  float32,
  float64,
  index,  ///< Sizes and positions: 64 bits, never overflows, and division rounds down.

  // The coded types. Only the tensors of files and a model's ports have them: a graph holds their codes.
  string,  ///< A std::string. Its code is an int64.
  // Each of these takes a byte, with its bits at the low end. Its code is that byte.
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float6_e2m3fn,
  float6_e3m2fn,
  float4_e2m1fn,
  int4,
  uint4,
  int2,
  uint2,
};

/// The coded type that a value's numbers stand for, if any.
using Coding = std::optional<DType>;

/// The NumPy name: "bool", "int8", "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
int64_t size_of(DType dtype);
/// The unsigned type that is as wide.
DType unsigned_like(DType dtype);

constexpr bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::float64; }
constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::uint8 && dtype <= DType::uint64; }
constexpr bool is_signed(DType dtype) {
  return (dtype >= DType::int8 && dtype <= DType::int64) || dtype == DType::index;
}
constexpr bool is_coded(DType dtype) { return dtype >= DType::string; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// Narrowing rounds to nearest, ties to even.
uint16_t to_float16(float value);
uint16_t to_bfloat16(float value);
float from_float16(uint16_t bits);
float from_bfloat16(uint16_t bits);

}  // namespace ingot
