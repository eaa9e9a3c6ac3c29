#pragma once

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Turns gathers and scatters whose lanes lie close together, at constant distances, into contiguous accesses
/// and shuffles. Those touch nothing before the first lane or after the last.
Block with_short_strides_shuffled(const Block& block, const Target& target);

}  // namespace ingot
