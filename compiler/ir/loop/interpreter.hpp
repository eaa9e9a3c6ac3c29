#pragma once

#include <vector>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot {

/// Runs every task of a kernel that has no size variables. Returns false if one of its checks fails.
/// The cost of interpreting is paid once a vector, so a kernel on wide vectors runs at a useful speed.
bool interpret(const Kernel& kernel, const std::vector<Tensor>& arguments);

}  // namespace ingot
