#pragma once

#include "compiler/ir/graph/graph.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

/// For a loop on CUDA, adds a kernel that does several of the plan's short copies at once. The driver takes
/// longer for each than that does for all. <ingot/library.h> says how the runtime calls it.
std::vector<Kernel> with_copy_kernel(std::vector<Kernel> kernels, const Graph& graph, const Gpu& gpu);

}  // namespace ingot::gpu
