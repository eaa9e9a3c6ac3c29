#include "runtime/plan/size_function.hpp"

#include <algorithm>

namespace ingot::runtime {
namespace {

using enum SizeFunction;

std::optional<int64_t> floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (a == INT64_MIN && b == -1) return std::nullopt;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return (a / b) - (rounded_up ? 1 : 0);
}

int64_t floor_mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;  // INT64_MIN % -1 traps
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

std::optional<int64_t> combine(SizeFunction function, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (function) {
    case add: return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case mul: return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case min: return std::min(a, b);
    case max: return std::max(a, b);
    case SizeFunction::div: return floor_div(a, b);
    case mod: return floor_mod(a, b);
    case eq: return a == b;
    case ne: return a != b;
    case lt: return a < b;
    case le: return a <= b;
    case logical_and: return a != 0 && b != 0;
    case logical_or: return a != 0 || b != 0;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<int64_t> evaluate(SizeFunction function, std::span<const uint32_t> arguments,
                                std::span<const int64_t> registers) {
  const int64_t first = registers[arguments[0]];
  if (function == logical_not) return first == 0;
  if (function == SizeFunction::select) return registers[arguments[first != 0 ? 1 : 2]];

  std::optional<int64_t> result = first;
  for (size_t i = 1; i < arguments.size() && result; ++i) {
    result = combine(function, *result, registers[arguments[i]]);
  }
  return result;
}

}  // namespace ingot::runtime
