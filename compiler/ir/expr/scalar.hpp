// What each arithmetic operation means, on single values. The simplifier and the interpreter both use this.
#pragma once

#include <bit>
#include <cstdint>

#include "compiler/ir/expr/op.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot {

/// A value of any element type: an integer extended to 64 bits, or a float held as a double.
struct Scalar {
  int64_t integer = 0;

  static Scalar of_real(double value) { return {std::bit_cast<int64_t>(value)}; }
  [[nodiscard]] double real() const { return std::bit_cast<double>(integer); }
};

/// `op`, from add to pow, on operands of type `dtype`.
Scalar apply(Op op, DType dtype, Scalar a, Scalar b = {}, Scalar c = {});

Scalar convert(Scalar value, DType from, DType to);
Scalar reinterpret(Scalar value, DType from, DType to);

/// The extremes of a type: infinite for floats.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

Scalar read_scalar(const Tensor& tensor, int64_t position);
void write_scalar(Tensor& tensor, int64_t position, Scalar value);

constexpr int64_t floor_div(int64_t a, int64_t b) {
  return a / b - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}
constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace ingot
