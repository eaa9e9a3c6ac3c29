// The operators that stand between their operands, as C spells them.
#pragma once

#include <algorithm>
#include <array>

#include "compiler/ir/expr/op.hpp"

namespace ingot {

struct Infix {
  std::string_view symbol;
  Op op = Op::constant;
  int precedence = 0;  ///< in the IR's text form, which writes the operation as a call if this is 0
};

/// By rising precedence. ">" and ">=" swap their operands, and are only ever read.
inline constexpr auto infixes = std::to_array<Infix>({
    {"^", Op::bit_xor, 0},
    {"<<", Op::shift_left, 0},
    {">>", Op::shift_right, 0},
    {"|", Op::bit_or, 1},
    {"&", Op::bit_and, 2},
    {"==", Op::eq, 3},
    {"!=", Op::ne, 3},
    {"<", Op::lt, 3},
    {"<=", Op::le, 3},
    {">", Op::lt, 3},
    {">=", Op::le, 3},
    {"+", Op::add, 4},
    {"-", Op::sub, 4},
    {"*", Op::mul, 5},
    {"/", Op::div, 5},
    {"%", Op::mod, 5},
});

/// Its symbol is empty if `op` has none.
inline Infix infix_of(Op op) {
  const auto* found = std::ranges::find(infixes, op, &Infix::op);
  return found == infixes.end() ? Infix{} : *found;
}

}  // namespace ingot
