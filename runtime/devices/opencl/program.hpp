// Builds a model's OpenCL C. A refusal names the kernel, the limit, and how to compile within it.
#pragma once

#include <span>

#include "runtime/devices/opencl/device.hpp"

namespace ingot::runtime::opencl {

/// What is known before the build, which might otherwise fail with a less helpful message.
void check_device_limits(const OpenClDevice& device, const Plan& plan);

Owned build_program(const OpenClDevice& device, const char* source);

/// A built kernel may allow fewer threads than its device, and use more local memory than it declares.
void check_kernel_limits(const OpenClDevice& device, const Plan& plan, std::span<const Owned> kernels);

}  // namespace ingot::runtime::opencl
