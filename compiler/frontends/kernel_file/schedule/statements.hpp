// A loop or a store of a scheduled kernel, as loop IR.
#pragma once

#include "compiler/frontends/kernel_file/schedule/nest.hpp"

namespace ingot::directives {

/// Refuses a loop whose extent is none.
int64_t constant_extent(const Loop& loop);

void append(Block& block, const Block& more);

/// `body` under all of the conditions.
Block guarded(const Exprs& conditions, Block body);

/// `body` for each round of `loop` in which the conditions hold, unrolled or on vectors if it is marked so.
Block looped(const Loop& loop, const Exprs& conditions, const Block& body, int most_lanes);

/// Stores `value`, with its choices as masks and its reductions as plain loops.
Block stored(Expr place, Expr value, Position position, NameSupply& names);

}  // namespace ingot::directives
