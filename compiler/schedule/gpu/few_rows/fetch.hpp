// From global memory straight to registers.
#pragma once

#include <functional>

#include "compiler/ir/loop/code.hpp"

namespace ingot::gpu {

/// The element at each position along one axis of an operand.
using Line = std::function<Expr(Expr position)>;

/// How many neighbours one load of 16 bytes brings, up to 8.
int lanes_of(const Line& line, Expr length);

/// Emits the loads for `count` neighbours, a power of two that divides `first`, and gives formulas of what
/// those bring. So a thread can start many loads before it waits for any. An element is 0 from `length` on,
/// or unless it `is_wanted`.
Exprs fetch(Code& code, const Line& line, Expr length, Expr first, int count, Expr is_wanted = true);

}  // namespace ingot::gpu
