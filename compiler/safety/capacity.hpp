// Whether a kernel's threads, memory and operations fit a target (docs/reference/safety.md).
#pragma once

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The local memory of all threads of a block. A driver that runs blocks on a CPU keeps it on one stack.
inline constexpr int64_t most_local_bytes_in_block = 4 << 20;

/// The local memory that a thread takes.
int64_t local_bytes(const Kernel& kernel);

/// Rejects the kernel at the declaration or statement that the target has no room or no means for. The kernel
/// must have passed `verify`.
void refuse_over_capacity(const Kernel& kernel, const Target& target);

}  // namespace ingot
