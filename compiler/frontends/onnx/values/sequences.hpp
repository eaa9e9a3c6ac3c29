// Operations on sequences, in any of their forms. A negative position counts from the end.
//
// A `declared_rank` is what the model's file says of the result. It counts only where the sequence is mixed.
#pragma once

#include <optional>

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

Expr length_of(const Datum& sequence);
/// Of a tensor in a mixed sequence, and 0 if there is none at `position`.
Expr rank_at(const Datum& sequence, Expr position);
Datum tensor_at(Builder& graph, const Datum& sequence, Expr position, std::optional<int64_t> declared_rank);
Datum inserted(const Datum& sequence, const Datum& tensor, Expr position);
Datum erased(Builder& graph, const Datum& sequence, Expr position);

/// The pieces of `whole` along `axis`, whose sizes are the int64 vector `lengths`.
Datum split_into_sequence(const Datum& whole, int64_t axis, Value lengths);
/// The slices of `whole` across `axis`, without that axis.
Datum unstacked(const Datum& whole, int64_t axis);

/// The inverses of those two.
Datum joined(const Datum& pieces, int64_t axis, std::optional<int64_t> declared_rank);
Datum stacked(const Datum& slices, int64_t axis, std::optional<int64_t> declared_rank);

}  // namespace ingot
