// Rewrites of loops and kernels, each in a file of its own.
#pragma once

#include <optional>
#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// `loop`, whose iterations must be independent, as a loop over whole vectors and one shorter step for the
/// rest. Its body may add to vector variables from outside, lane by lane. Gives nothing if an inner loop's
/// length differs from lane to lane.
std::optional<Block> vectorized(const Stmt& loop, int lanes);

/// An activation is a long chain of dependent steps, and a core looks too few instructions ahead to start on
/// the next chain. So each loop of such work takes several of its iterations side by side, in vectors of up
/// to `lanes`. Gives whether there was any.
bool interleave_long_chains(Block& block, int lanes);

/// Where the strided vectors of a straight run of statements lie side by side in memory, moves them together,
/// as contiguous vectors and shuffles. The strided stores of such a run must not overlap in part.
void group_strided_accesses(Block& block);

/// Under each outermost branch on `size == constant`, the constant takes the size's place. A vector whose
/// stride is a size of 1 then becomes contiguous.
Kernel with_sizes_settled(Kernel kernel);

/// `kernel`, which must need no scratch memory, for a GPU: each of its tasks becomes one of a block's
/// `threads`.
Kernel with_tasks_as_threads(Kernel kernel, int64_t threads);

/// A kernel with threads, for a CPU: a task runs all of its threads up to a barrier, one after the other, and
/// then all of them up to the next. What a thread keeps across a barrier, and shared memory, go to scratch
/// memory.
Kernel with_threads_as_loops(Kernel kernel);

}  // namespace ingot
