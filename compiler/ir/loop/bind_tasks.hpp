#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// `kernel`, which must need no scratch memory, for a GPU: each of its tasks becomes one of a block's
/// `threads`.
Kernel with_tasks_as_threads(Kernel kernel, int64_t threads);

}  // namespace ingot
