// A beam search leaves each token's keys and values where the beam that made it wrote them, and keeps a table
// of those places. A cache is [samples * beams, heads, tokens, width].
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The cache's row that holds each of `tokens` for each of its `rows`. `indirection`, which is
/// [samples, beams, capacity], names the beam for the first `past` tokens. The rest are a row's own.
Value beam_owners(Value indirection, Expr rows, Expr past, Expr tokens);

/// The tokens that each beam continues, with `owners` from `beam_owners`.
Value follow_beams(Value cache, Value owners);

}  // namespace ingot
