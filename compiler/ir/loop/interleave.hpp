#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// An activation is a long chain of dependent steps, and a core looks too few instructions ahead to start on
/// the next chain. So each loop of such work takes several of its iterations side by side, in vectors of up
/// to `lanes`. Gives whether there was any.
bool interleave_long_chains(Block& block, int lanes);

}  // namespace ingot
