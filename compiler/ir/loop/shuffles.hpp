// Networks of shuffles, which move lanes between vectors without a trip through memory.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Gives a variable that holds a value, for the statements that share it.
using Namer = std::function<Expr(Expr)>;

/// The lanes with these numbers, counted through all of `vectors`, which have one type and width.
Expr picked(const Exprs& vectors, const std::vector<int64_t>& numbers);
Expr lanes_of(Expr vector, int64_t first, int64_t count);
/// Of a power of two of vectors.
Expr side_by_side(std::span<const Expr> vectors);

/// k vectors hold a record of k fields for each lane, one after the other. Gives a vector for each field.
/// Their width must be a power of two. If it is k, this transposes a square.
Exprs deinterleaved(Exprs records, const Namer& name);
/// The reverse.
Exprs interleaved(Exprs fields, const Namer& name);

}  // namespace ingot
