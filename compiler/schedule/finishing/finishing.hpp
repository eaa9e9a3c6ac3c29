// What is done to a kernel once it is written.
#pragma once

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/schedule/call.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Replaces the formulas of sizes in a kernel by variables for the plan to pass in, and adds them to
/// `values`. Kernels that differ only in where their sizes come from are then the same.
Kernel with_size_parameters(Kernel kernel, Exprs& values);

/// The reverse. A proof needs the formulas, to see that one size is the product of two others.
Kernel with_size_formulas(Kernel kernel, const Exprs& values);

/// The call of a user's kernel, made fit for the target. A kernel with or without threads runs on either kind
/// of device. `is_plain` keeps the C library's functions on a CPU.
Call fitted_to_target(Call call, const Target& target, bool is_plain);

/// The call with a guard on all that is not proved, and a message for each guard at the end of its errors.
/// The argument for its fault record is left to `add_fault_records`.
Call with_guards(Call call, const Graph& graph, bool poisons_buffers);

}  // namespace ingot
