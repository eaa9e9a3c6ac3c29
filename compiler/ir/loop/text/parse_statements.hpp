#pragma once

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/declarations.hpp"

namespace ingot {

/// Reads "parallel task in N [threads thread in M] { ... }" into the kernel, whose sizes and buffers are
/// declared. A statement on slices becomes loops, the innermost on vectors of `lanes`.
void parse_parallel_loop(Tokens& tokens, Declarations declared, Kernel& kernel, int lanes = 4);

}  // namespace ingot
