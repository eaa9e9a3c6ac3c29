#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// A stage without sums that transposes, interleaves, repeats or pads its data, in tiles. Emits nothing and
/// gives false if loops in the order of memory do as well.
bool emit_tiled_map(Lowering& lowering, const Stage& stage);

/// More than a vector of floats has, if all that the stage moves in its innermost loop is narrower.
int lanes_for_map(const Lowering& lowering, const Stage& stage);

}  // namespace ingot
