#include "compiler/ir/expr/scalar.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Scalar truth(bool value) { return {value ? 1 : 0}; }

/// The low bits of `bits` that fit `dtype`, extended again.
Scalar wrapped(uint64_t bits, DType dtype) {
  if (dtype == DType::boolean) return truth((bits & 1U) != 0);
  const int64_t spare = 64 - 8 * size_of(dtype);
  bits <<= spare;
  return {is_unsigned(dtype) ? static_cast<int64_t>(bits >> spare) : static_cast<int64_t>(bits) >> spare};
}

Scalar rounded(double value, DType dtype) {
  if (dtype == DType::float64) return Scalar::of_real(value);
  const auto single = static_cast<float>(value);
  if (dtype == DType::float16) return Scalar::of_real(from_float16(to_float16(single)));
  if (dtype == DType::bfloat16) return Scalar::of_real(from_bfloat16(to_bfloat16(single)));
  return Scalar::of_real(single);
}

template <class T>
bool compare(Op op, T a, T b) {
  switch (op) {
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    default: return a <= b;
  }
}

double apply_real(Op op, double a, double b, double c) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::mod: return std::fmod(a, b);
    case Op::min: return a < b || std::isnan(a) ? a : b;
    case Op::max: return a > b || std::isnan(a) ? a : b;
    case Op::neg: return -a;
    case Op::abs: return std::abs(a);
    case Op::fma: return a * b + c;
    case Op::sqrt: return std::sqrt(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::exp: return std::exp(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log1p: return std::log1p(a);
    case Op::erf: return std::erf(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::pow: return std::pow(a, b);
    default: bug(fmt::format("{} does not apply to floats", name_of(op)));
  }
}

uint64_t quotient(DType dtype, int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (is_unsigned(dtype)) return static_cast<uint64_t>(a) / static_cast<uint64_t>(b);
  if (b == -1) return -static_cast<uint64_t>(a);
  return dtype == DType::index ? floor_div(a, b) : a / b;
}

/// Unsigned arithmetic throughout, since it wraps.
uint64_t apply_integer(Op op, DType dtype, uint64_t a, uint64_t b, uint64_t c) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  const bool less = is_unsigned(dtype) ? a < b : signed_a < signed_b;
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return quotient(dtype, signed_a, signed_b);
    case Op::mod: return b == 0 ? 0 : a - b * quotient(dtype, signed_a, signed_b);
    case Op::min: return less ? a : b;
    case Op::max: return less ? b : a;
    case Op::neg: return -a;
    case Op::abs: return is_signed(dtype) && signed_a < 0 ? -a : a;
    case Op::fma: return a * b + c;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::bit_not: return ~a;
    case Op::shift_left: return b < 64 ? a << b : 0;
    case Op::shift_right:
      if (is_signed(dtype)) return signed_a >> std::min<uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    default: bug(fmt::format("{} does not apply to integers", name_of(op)));
  }
}

/// ONNX leaves a value that is out of range undefined; C++ must not see one.
uint64_t truncated(double value) {
  if (value >= 0x1p63 && value < 0x1p64) return static_cast<uint64_t>(value);
  return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

}  // namespace

Scalar apply(Op op, DType dtype, Scalar a, Scalar b, Scalar c) {
  if (is_comparison(op)) {
    if (is_float(dtype)) return truth(compare(op, a.real(), b.real()));
    if (is_unsigned(dtype)) return truth(compare<uint64_t>(op, a.integer, b.integer));
    return truth(compare(op, a.integer, b.integer));
  }
  if (is_float(dtype)) return rounded(apply_real(op, a.real(), b.real(), c.real()), dtype);
  return wrapped(apply_integer(op, dtype, a.integer, b.integer, c.integer), dtype);
}

Scalar convert(Scalar value, DType from, DType to) {
  if (to == DType::boolean) return truth(is_float(from) ? value.real() != 0 : value.integer != 0);
  if (is_float(from)) return is_float(to) ? rounded(value.real(), to) : wrapped(truncated(value.real()), to);
  if (!is_float(to)) return wrapped(value.integer, to);
  const auto to_real = [to](auto integer) {
    // Going through double would round twice.
    return rounded(to == DType::float64 ? static_cast<double>(integer) : static_cast<float>(integer), to);
  };
  return is_unsigned(from) ? to_real(static_cast<uint64_t>(value.integer)) : to_real(value.integer);
}

Scalar reinterpret(Scalar value, DType from, DType to) {
  uint64_t bits = value.integer;
  if (from == DType::float32) bits = std::bit_cast<uint32_t>(static_cast<float>(value.real()));
  if (from == DType::float16) bits = to_float16(static_cast<float>(value.real()));
  if (from == DType::bfloat16) bits = to_bfloat16(static_cast<float>(value.real()));
  switch (to) {
    case DType::float32: return Scalar::of_real(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case DType::float16: return Scalar::of_real(from_float16(bits));
    case DType::bfloat16: return Scalar::of_real(from_bfloat16(bits));
    default: return wrapped(bits, to);
  }
}

Scalar lowest_of(DType dtype) {
  if (is_float(dtype)) return Scalar::of_real(-infinity);
  return is_signed(dtype) ? wrapped(uint64_t{1} << (8 * size_of(dtype) - 1), dtype) : Scalar{};
}

Scalar highest_of(DType dtype) {
  return is_float(dtype) ? Scalar::of_real(infinity) : apply(Op::bit_not, dtype, lowest_of(dtype));
}

Scalar read_scalar(const Tensor& tensor, int64_t position) {
  if (is_float(tensor.dtype())) return Scalar::of_real(tensor.real_at(position));
  const int64_t value = tensor.integer_at(position);
  return tensor.dtype() == DType::boolean ? truth(value != 0) : Scalar{value};
}

void write_scalar(Tensor& tensor, int64_t position, Scalar value) {
  if (is_float(tensor.dtype())) {
    tensor.set_real(position, value.real());
  } else {
    tensor.set_integer(position, value.integer);
  }
}

}  // namespace ingot
