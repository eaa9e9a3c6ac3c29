// The kernels that the runtime launches by itself.
#pragma once

#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

/// For a loop on CUDA, adds a kernel that does several of the plan's short copies at once. The driver takes
/// longer for each than that does for all. <ingot/library.h> says how the runtime calls it.
std::vector<Kernel> with_copy_kernel(std::vector<Kernel> kernels, const Graph& graph, const Gpu& gpu);

/// Draws the key of a random operator on the device. A caller's CUDA graph replays a run with the same
/// arguments, so a key from the host would repeat. <ingot/library.h> says how the runtime calls it.
Kernel draw_kernel();

}  // namespace ingot::gpu
