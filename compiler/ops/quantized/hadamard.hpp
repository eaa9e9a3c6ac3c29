// The Walsh-Hadamard transform: a product with Sylvester's matrix of ones and minus ones. That matrix is its
// own inverse, but for a factor of its size. It spreads one large element evenly over all results.
#pragma once

#include <bit>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

inline constexpr int64_t largest_hadamard_size = 128;

constexpr float hadamard_entry(int64_t row, int64_t column) {
  return std::popcount(static_cast<uint64_t>(row & column)) % 2 == 0 ? 1 : -1;
}

/// `size` is a power of two.
Tensor hadamard_matrix(int64_t size);

/// Each run of the last axis of `x` times `matrix`, whose size divides that axis.
Value times_blocks(Value x, Value matrix);

/// Transforms each run of `size` elements in place.
void hadamard_transform(std::span<float> values, int64_t size);

}  // namespace ingot
