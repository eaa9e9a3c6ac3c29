#pragma once

#include <functional>

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Arithmetic, loads and stores, each on one element.
inline int64_t operations_per_cycle(const Target& target) { return int64_t{2} * target.lanes; }

/// Visits every index below `extents`, in vectors of `lanes` along the last. A task takes several runs of
/// that loop, or a part of one. `operations` is a size formula, for each visit.
void parallel_loops(Lowering& lowering, const Shape& extents, Expr operations, int lanes,
                    const std::function<void(const Exprs&)>& visit);

}  // namespace ingot
