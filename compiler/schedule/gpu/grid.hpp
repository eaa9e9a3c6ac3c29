// From the numbers of blocks and threads to positions in a tensor.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot::gpu {

/// The widest vector, of `most` lanes at most, that is known to divide `length`.
int lanes_dividing(Expr length, int most = 4);

/// Evaluates where the `number`-th vector of `lanes` neighbours along the last axis starts. It must lie in
/// `shape`.
Exprs vector_start(Code& code, Expr number, Shape shape, int lanes = 1);
/// `indices`, `lane` steps further along the last axis.
Exprs moved_on(Exprs indices, Expr lane);
/// Visits the `lanes` positions from `start` on, as one vector.
void for_each_lane(Code& code, const Exprs& start, int lanes, const std::function<void(const Exprs&)>& visit);
/// `value`, with each of its loads done now, as a vector along `lane`.
Expr with_loads_done(Code& code, Expr value, Expr lane, int lanes);

/// The powers of two from `least` to `most`.
std::vector<int64_t> powers_of_two(int64_t least, int64_t most);

/// Makes the kernel's grid, with a thread for each vector of `shape`, and visits its lanes.
void with_thread_for_each(Lowering& lowering, const Shape& shape, int lanes,
                          const std::function<void(const Exprs&)>& visit);

}  // namespace ingot::gpu
