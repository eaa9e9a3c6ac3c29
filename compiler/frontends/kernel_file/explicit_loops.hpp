// A custom operator that is written in the loop IR.
#pragma once

#include "compiler/frontends/kernel_file/signature.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

bool starts_explicit_loops(const Tokens& tokens);

/// Reads the kernel's own buffers and its parallel loop, and adds it to the signature's graph.
Values define_by_loops(Tokens& tokens, const Signature& signature, const Target& target);

/// Verifies a user's kernel and adds it to the graph. Its arguments are the signature's inputs, its outputs,
/// and then any buffers of global memory that last for the call. Its sizes are the graph's own.
Values add_custom_kernel(Kernel kernel, const Signature& signature, const Target& target);

}  // namespace ingot
