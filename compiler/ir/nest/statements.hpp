// A loop or a store of a scheduled kernel, as loop IR.
#pragma once

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/nest/loop_nest.hpp"

namespace ingot::nest {

/// `body` under all of the conditions.
Block guarded(const Exprs& conditions, Block body);

/// `body` for each round of `loop` in which the conditions hold, unrolled or on vectors if it is marked so.
Block looped(const Loop& loop, const Exprs& conditions, const Block& body);

/// Stores `value`, with its choices as masks and its reductions as plain loops.
Block stored(Expr place, Expr value, NameSupply& names);

}  // namespace ingot::nest
