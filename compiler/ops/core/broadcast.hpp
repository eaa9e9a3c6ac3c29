// NumPy's broadcasting, for dimensions that may be free.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The shape that `shapes` broadcast to. Refuses them, now or at run time, if they don't.
Shape broadcast_shapes(Builder& graph, const std::vector<Shape>& shapes);

/// The indices into a tensor of shape `from` for `indices` of the shape `to` that it is broadcast to.
Exprs broadcast_indices(const Exprs& indices, const Shape& from, const Shape& to);

/// `x` broadcast to exactly `shape`.
Value broadcast_to(Value x, const Shape& shape);

/// A vector with an entry for each index of `axis` in `x`, shaped to broadcast against `x`.
Value along_axis(Value vector, Value x, int64_t axis);

}  // namespace ingot
