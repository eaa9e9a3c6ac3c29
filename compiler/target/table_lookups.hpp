// What a CPU offers for looking up a vector of entries in a small table.
#pragma once

#include <cstdint>

#include "compiler/support/dtype.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Of the largest table for which permuting its registers is faster than gathering from memory.
inline int64_t most_permuted_entries(const Target& target, DType dtype) {
  if (size_of(dtype) != 4) return 0;
  return target.has("avx512f") ? 256 : target.has("avx2") ? 64 : 0;
}

}  // namespace ingot
