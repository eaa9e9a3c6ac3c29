// The ways in which a custom operator's body is written: as a C function, in the loop IR, or as tensor
// expressions that a schedule may steer.
#pragma once

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/kernel_file/tensor_lines.hpp"

namespace ingot {

bool starts_external(const Tokens& tokens);

/// Reads from "extern" to the operator's closing brace, and adds the call to the signature's graph.
Values define_as_external(Tokens& tokens, const Signature& signature, const Target& target);

bool starts_explicit_loops(const Tokens& tokens);

/// Reads the kernel's own buffers and its parallel loop, and adds it to the signature's graph.
Values define_by_loops(Tokens& tokens, const Signature& signature, const Target& target);

/// For "global", "shared" and "local".
std::optional<Scope> scope_named(const Token& word);

/// Verifies a user's kernel and adds it to the graph. Its arguments are the signature's inputs, its outputs,
/// and then any buffers of global memory that last for the call. Its sizes are the graph's own.
Values add_custom_kernel(Kernel kernel, const Signature& signature, const Target& target);

/// Reads the schedules that follow `lines`, and adds the lines to the signature's graph: as kernels where a
/// schedule applies, and as `define_by_lines` does elsewhere. Gives the outputs.
Values define_by_schedule(Tokens& tokens, const TensorLines& lines, const Signature& signature,
                          const CustomOptions& options);

}  // namespace ingot
