#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Any stage, as a nest of loops in the order of memory: parallel outside and vectorized inside.
void emit_loop_nest(Lowering& lowering, const Stage& stage);

}  // namespace ingot
