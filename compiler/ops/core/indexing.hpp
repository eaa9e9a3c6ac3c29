// Reading and writing at positions that come from data. One that is out of range fails the run.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Indices that come from data. They may be used only if `is_valid`.
struct CheckedPosition {
  Exprs indices;
  Expr is_valid = true;
};

/// A position in the data for each element of `shape`. A negative index counts from the end.
struct Positions {
  Shape shape;
  std::function<CheckedPosition(const Exprs&)> at;
};

/// Each element of `indices` replaces its own index along `axis`.
Positions element_positions(Value data, Value indices, int64_t axis);

/// Each row of `indices` names a slice of `data`. The first `batch_axes` of the two correspond.
Positions slice_positions(Value data, Value indices, int64_t batch_axes);

Value gather(Value data, const Positions& positions);

/// How an element takes in its updates, which come in order.
enum class ScatterReduction : uint8_t { none, add, mul, min, max, mean };
Value scatter(Value data, const Positions& positions, Value updates, ScatterReduction reduction);

/// `cache` with `entries` written along `axis`, from each sample's index in `starts`, or from 0 without it.
Value write_cache(Value cache, Value entries, Value starts, int64_t axis, bool wraps);

/// The rows of `table` at `positions`, none of which may be negative.
Value rows_at(Value table, Value positions);

/// A new `axis` of size `depth`, with `values[1]` at each index and `values[0]` elsewhere. An index may be
/// out of range, and a negative one counts from the end only if `wraps`.
Value one_hot(Value indices, Expr depth, Value values, int64_t axis, bool wraps);

/// From `start` up to `limit` by `delta`, which are scalars.
Value range(Value start, Value limit, Value delta);

}  // namespace ingot
