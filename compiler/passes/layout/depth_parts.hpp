// Products whose depth is cut into equal parts. One node sums all parts side by side, and a second adds them.
#pragma once

#include <cstdint>

#include "compiler/ops/core/formula.hpp"

namespace ingot {

/// Each part keeps a multiple of this, so that it is still read in whole vectors.
inline constexpr int64_t depth_granule = 8;

/// `right` is one matrix.
Value matmul_in_parts(Value left, Value right, const Shape& result, int64_t parts);

/// Of a dense convolution. The parts of its channels become groups.
Value conv_in_parts(Value x, Value weights, const Window& window, const Shape& result, int64_t parts);

}  // namespace ingot
