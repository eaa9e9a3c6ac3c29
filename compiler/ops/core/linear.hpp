// Sums of products. They have no bias: an addition after them fuses into the same kernel.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// NumPy's matmul: the leading axes broadcast, and a vector counts as a row on the left or a column on the
/// right.
Value matmul(Value a, Value b);

/// `x` is [batch, channels, spatial...] and is padded with zeros. `weights` is
/// [filters, channels / groups, window...].
Value conv(Value x, Value weights, const Window& window, int64_t groups);

/// The same two, as exact int32 sums of int8 or uint8 operands. `padding` is a scalar of `x`'s type.
Value integer_matmul(Value a, Value b);
Value integer_conv(Value x, Value weights, const Window& window, int64_t groups, Value padding);

/// For use in a definition: the element of `x` that a window covers, or `fill` in the padding.
/// `leading` indexes the axes before the spatial ones.
Expr window_element(Value x, Exprs leading, const Window& window, const Exprs& position, const Exprs& tap,
                    Expr fill);

}  // namespace ingot
