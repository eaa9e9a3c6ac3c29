// The discrete Fourier transform, as matrix products.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

enum class Direction : uint8_t { forward, inverse };

/// `signals` is [..., samples, 1 or 2], and is cut or padded with zeros to `length` samples. The result is
/// the first `bins` of each transform, as [..., bins, 2]. Neither direction divides by the length.
Value fourier_transform(Value signals, Expr length, Expr bins, Direction direction);

}  // namespace ingot
