// Bounds inference: which part of a tensor is read inside a loop.
#pragma once

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"

namespace ingot::nest {

struct Read {
  Exprs indices;
  Exprs zeros;  ///< counters that are zero whenever it happens
};

inline Rewriter zeroing(const Exprs& counters) { return substituting(counters, Exprs(counters.size(), 0)); }

/// A box, which may hang over the tensor's edges.
struct Region {
  Exprs begin;    ///< in terms of the fixed counters
  Shape extents;  ///< each a constant, or the whole axis
};

inline Region whole(const Shape& shape) { return {Exprs(shape.size(), 0), shape}; }

/// Holds every element of a tensor of `shape` that `reads` reach, while the counters in `fixed` keep their
/// values and all others run.
Region region_of(const std::vector<Read>& reads, const Shape& shape, const Exprs& fixed);

}  // namespace ingot::nest
