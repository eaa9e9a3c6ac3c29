#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// Rejects the kernel unless each name and buffer is declared before it is used, types and lanes agree, no
/// input is written, no loop can change its own extent, and no graph-level expression is left. Takes time in
/// proportion to the kernel's text.
void verify(const Kernel& kernel);

}  // namespace ingot
