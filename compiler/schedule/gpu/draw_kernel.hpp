#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot::gpu {

/// Draws the key of a random operator on the device. A caller's CUDA graph replays a run with the same
/// arguments, so a key from the host would repeat. <ingot/library.h> says how the runtime calls it.
Kernel draw_kernel();

}  // namespace ingot::gpu
