// The operations of an expression.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "compiler/support/dtype.hpp"

namespace ingot {

enum class Op : uint8_t {
  constant,
  size,      ///< A whole number that the plan knows before a kernel starts.
  counter,   ///< A loop's variable. Its operand is the extent: 0 <= counter < extent.
  variable,  ///< A name that a Let declares.

  add,  ///< Takes any number of operands when they are indices, and so does mul.
  sub,
  mul,
  div,  ///< Rounds down for indices and toward zero for other integers. By zero it gives zero.
  mod,  ///< The remainder that goes with div; C's fmod for floats.
  min,  ///< NaN if either operand is, and so is max.
  max,
  neg,
  abs,
  fma,  ///< a * b + c, rounded once or twice

  eq,
  ne,
  lt,
  le,

  bit_and,  ///< The bit operations are also the logic of booleans.
  bit_or,
  bit_xor,
  bit_not,
  shift_left,  ///< Shifting by the width or more shifts every bit out.
  shift_right,

  sqrt,
  floor,
  ceil,
  round,  ///< Ties go to even.
  exp,    ///< From exp to pow, each bears the name of its C library function.
  expm1,
  log,
  log1p,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  pow,

  cast,
  bitcast,
  select,  ///< Evaluates both sides.
  when,    ///< A select whose other side neither reads memory nor fails a check.
  check,   ///< (condition, value): the value, and a run-time error if the condition is false.

  element,  ///< An element of a tensor, by its indices. Only in definitions of graph nodes.
  reduce,   ///< (counter, body): the body's values over the counter's range, combined.

  load,          ///< (offset, mask): reads a buffer, and gives zero where the mask is false.
  ramp,          ///< (base, stride): the vector base, base + stride, ...
  splat,         ///< A vector of one value. Other operations splat scalar operands by themselves.
  reduce_lanes,  ///< The lanes of a vector, combined.
  pick,          ///< (a, b, numbers...): the lanes with these constant numbers. Those of b follow those of a.
  regroup,       ///< The bytes of a vector, the lowest first, as lanes of another width.
  dot,           ///< (a, b, sums): each sum, plus the products of the narrow integers that lie over it.

  // All 32 threads of a GPU's warp must reach these together.
  shuffle,  ///< (value, distance): the value in the thread whose number is this one's xor the distance.
  mma,      ///< (upper, lower, right, sums): this thread's share of a product on tensor cores. See `mma`.
};

std::string_view name_of(Op op);
std::optional<Op> op_named(std::string_view name);

constexpr bool is_named(Op op) { return op >= Op::size && op <= Op::variable; }
constexpr bool is_comparison(Op op) { return op >= Op::eq && op <= Op::le; }
constexpr bool is_library_function(Op op) { return op >= Op::exp && op <= Op::pow; }
/// Whether each lane of the result is a pure function of the same lane of the operands.
constexpr bool is_arithmetic(Op op) { return op >= Op::add && op <= Op::select; }
/// Whether a lane of the result comes from other lanes, or other threads, by a rule of the operation's own.
constexpr bool crosses_lanes(Op op) { return op >= Op::pick; }

/// For an operation from add to pow. The 16-bit floats take none: they are widened first.
constexpr bool applies_to(Op op, DType dtype) {
  if (is_float(dtype)) return !is_half(dtype) && (op < Op::bit_and || op >= Op::sqrt);
  if (dtype == DType::boolean) return op == Op::min || op == Op::max || (op >= Op::eq && op <= Op::bit_not);
  return op < Op::sqrt;
}

}  // namespace ingot
