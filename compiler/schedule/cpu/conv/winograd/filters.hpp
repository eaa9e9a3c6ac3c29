// The constant filters of a Winograd convolution, which are [filters, channels, taps...], packed when
// compiling. Bytes have two neighbouring channels together in each column.
#pragma once

#include "compiler/schedule/cpu/conv/winograd/tiling.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// [panel][point][part][channel][width] of float32, or for bytes of int16.
PackedWeights transformed_filters(const StridedConstant& filters, const Tiling& tiling, int64_t width);

/// [panel][channel][tap][width]
PackedWeights plain_byte_filters(const StridedConstant& filters, int64_t width);

/// No sum of the products of any bytes with one of these filters of bytes is further from zero.
int64_t largest_sum(const StridedConstant& filters);

}  // namespace ingot
