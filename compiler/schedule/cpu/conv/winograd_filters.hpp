// The constant filters of a Winograd convolution, which are [filters, channels, 3, 3].
#pragma once

#include "compiler/schedule/cpu/conv/winograd_transform.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// [panel][point][channel][width] of float32, or for an exact transform [panel][point][channel / 2][width][2]
/// of int16.
PackedWeights transformed_filters(const StridedConstant& filters, const WinogradTransform& transform,
                                  int64_t width);

/// No sum of the products of any bytes with one of these filters of bytes is further from zero.
int64_t largest_sum(const StridedConstant& filters);

}  // namespace ingot
