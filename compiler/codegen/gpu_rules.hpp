// What the back ends for GPUs agree on: which indices take 32 bits, and which accesses are one instruction.
#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Whether an index always fits an int32. A GPU takes several instructions for each step on 64 bits.
bool fits_32_bits(Expr index);

/// Whether the lanes of a load are neighbours under one mask, 4 to 16 bytes of them, that start at a multiple
/// of their size in the buffer.
bool is_aligned_vector(Expr place);

}  // namespace ingot
