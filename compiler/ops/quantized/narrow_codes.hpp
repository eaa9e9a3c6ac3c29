// Between numbers and the uint8 codes of the narrow types (support/narrow_types.hpp).
#pragma once

#include <optional>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/support/narrow_types.hpp"

namespace ingot {

/// How numbers become narrow floats.
struct Narrowing {
  enum class Direction : uint8_t { up, down, nearest };

  /// Whether a number out of range becomes the nearest finite one. A type without NaN always saturates.
  bool saturates = true;
  /// For float8_e8m0fnu, whose ties go up. The other types round to nearest, with ties to even.
  Direction direction = Direction::up;
};

/// The codes of numbers of any type. An integer type keeps the low bits of an integer, and rounds a float to
/// nearest even. ONNX leaves a float out of its range undefined; that gives 0, as it does in ml_dtypes.
Value encoded(DType narrow, Value x, Narrowing how = {});

/// The numbers, exactly: as bfloat16 or as int8. Those of a constant are a constant, whatever its size.
Value decoded(DType narrow, Value codes);

/// The float32 for the low bits of a uint32, which are the code of a finite number.
Expr finite_value(NarrowFormat format, Expr code);

/// Narrow floats as a QuantizedMatrix takes them.
struct FloatCodes {
  Tensor codes;   ///< uint8
  Tensor levels;  ///< the float32 for each code of the type, but 0 for those that are not finite
};

/// The bfloat16 numbers in the narrowest type that holds them exactly, if one does and all are finite.
std::optional<FloatCodes> as_float_codes(const Tensor& numbers);

/// The format whose levels these are, if any.
std::optional<NarrowFormat> format_with_levels(const Tensor& levels);

}  // namespace ingot
