#pragma once

#include "compiler/loop/kernel.hpp"

namespace ingot {

/// Throws Bug unless each name and buffer is declared before it is used, types and lanes agree, no input is
/// written, and no graph-level expression is left. Takes time in proportion to the kernel's text.
void verify(const Kernel& kernel);

}  // namespace ingot
