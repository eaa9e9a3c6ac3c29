// What the back ends for GPUs agree on: which indices take 32 bits, and which accesses are one instruction.
#pragma once

#include <ingot/library.h>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Whether an index always fits an int32. A GPU takes several instructions for each step on 64 bits.
inline bool fits_32_bits(Expr index) {
  return index.dtype() == DType::index && index->bounds.low > INT32_MIN && index->bounds.high <= INT32_MAX;
}

/// Whether the lanes of a load are neighbours under one mask, 4 to 16 bytes of them, that start at a multiple
/// of their size in the buffer.
inline bool is_aligned_vector(Expr place) {
  const Expr offset = place[0];
  const int64_t bytes = place->lanes * size_of(place.dtype());
  return offset.is(Op::ramp) && offset[1] == 1 && place[1]->lanes == 1 && bytes >= 4 &&
         INGOT_GPU_ALIGNMENT % bytes == 0 && offset[0] % place->lanes == 0;
}

}  // namespace ingot
