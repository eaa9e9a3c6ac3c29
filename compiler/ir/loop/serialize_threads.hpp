#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// A kernel with threads, for a CPU: a task runs all of its threads up to a barrier, one after the other, and
/// then all of them up to the next. What a thread keeps across a barrier, and shared memory, go to scratch
/// memory.
Kernel with_threads_as_loops(Kernel kernel);

}  // namespace ingot
