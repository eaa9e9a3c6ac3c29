#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// `kernel`, with each task first filling its local, shared and scratch buffers with NaN, or with -1 if they
/// hold integers. So a read of what was never written shows in the results.
Kernel with_poisoned_buffers(Kernel kernel);

}  // namespace ingot
