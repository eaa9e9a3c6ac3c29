// Where an index tensor points. A gather reads there, and the scatter of the same name writes there.
#pragma once

#include <functional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Indices that come from data. They may be used only if `is_valid`.
struct CheckedPosition {
  Exprs indices;
  Expr is_valid = true;
};

/// A position in the data for each element of `shape`.
struct Positions {
  Shape shape;
  std::function<CheckedPosition(const Exprs&)> at;
};

/// Each element of `indices` replaces its own index along `axis`.
Positions element_positions(Value data, Value indices, int64_t axis);

/// Each row of `indices` names a slice of `data`. The first `batch_axes` of the two correspond.
Positions slice_positions(Value data, Value indices, int64_t batch_axes);

}  // namespace ingot
