// Pooling of [batch, channels, spatial...] under a sliding window.
#pragma once

#include "compiler/ops/nn/window.hpp"

namespace ingot {

/// How many taps of the window at `position` lie before `limit` in the input.
Expr taps_before(const WindowAxis& axis, Expr position, Expr limit);

/// The elements under each window, combined by Op::add or Op::max. The padding takes no part.
Value pool(Op combiner, Value x, const Window& window);

/// What an average is divided by: the taps in the image, those in it or its padding, or all the window's.
enum class Divisor : uint8_t { image, padded_image, window };
Value average_pool(Value x, const WindowSpec& spec, Divisor divisor);

/// The p-norm of the elements of `x` that `add_up` brings together.
Value p_norm(Value x, double p, const std::function<Value(Value)>& add_up);

/// Where in the flattened `x` each window's first maximum lies.
Value positions_of_maxima(Value x, Value maxima, const Window& window, bool is_column_major);
/// Zeros of `shape`, with the elements of `x` at such positions.
Value max_unpool(Value x, Value positions, const Shape& shape);

}  // namespace ingot
