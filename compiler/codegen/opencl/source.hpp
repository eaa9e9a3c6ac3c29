#pragma once

#include <string>
#include <vector>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// One OpenCL C 1.2 program with these kernels for a GPU, each with the name and the parameters that
/// library.h gives it.
std::string opencl_source(const std::vector<Kernel>& kernels);

/// Whether the kernel needs a device that has float64.
bool uses_float64(const Kernel& kernel);

}  // namespace ingot
