// Operations on sequences, in either of their forms. A negative position counts from the end.
#pragma once

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

Expr length_of(const Datum& sequence);
Datum tensor_at(Builder& graph, const Datum& sequence, Expr position);
Datum inserted(const Datum& sequence, const Datum& tensor, Expr position);
Datum erased(Builder& graph, const Datum& sequence, Expr position);

/// The pieces of `whole` along `axis`, whose sizes are the int64 vector `lengths`.
Datum split_into_sequence(const Datum& whole, int64_t axis, Value lengths);
/// The slices of `whole` across `axis`, without that axis.
Datum unstacked(const Datum& whole, int64_t axis);

/// The inverses of those two.
Datum joined(const Datum& sequence, int64_t axis);
Datum stacked(const Datum& sequence, int64_t axis);

}  // namespace ingot
