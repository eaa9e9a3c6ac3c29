// What the back ends for GPUs agree on: which indices take 32 bits, and which accesses are one instruction.
#pragma once

#include <ingot/library.h>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// Whether an index always fits an int32. A GPU takes several instructions for each step on 64 bits.
inline bool fits_32_bits(Expr index) {
  return index.dtype() == DType::index && index->bounds.low > INT32_MIN && index->bounds.high <= INT32_MAX;
}

/// How many lanes of a load one instruction moves. Several must be neighbours under one mask, 4 to 16 bytes
/// of them, that start at a multiple of their size in the buffer.
inline int aligned_lanes(Expr place) {
  const Expr offset = place[0];
  const auto bytes = static_cast<int>(size_of(place.dtype()));
  if (!offset.is(Op::ramp) || offset[1] != 1 || place[1]->lanes != 1) return 1;
  for (int lanes = INGOT_GPU_ALIGNMENT / bytes; lanes * bytes >= 4 && lanes > 1; lanes /= 2) {
    if (place->lanes % lanes == 0 && offset[0] % lanes == 0) return lanes;
  }
  return 1;
}

}  // namespace ingot
