#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// Replaces the formulas of sizes in a kernel by variables for the plan to pass in, and adds them to
/// `values`. Kernels that differ only in where their sizes come from are then the same.
Kernel with_size_parameters(Kernel kernel, Exprs& values);

/// The reverse. A proof needs the formulas, to see that one size is the product of two others.
Kernel with_size_formulas(Kernel kernel, const Exprs& values);

}  // namespace ingot
