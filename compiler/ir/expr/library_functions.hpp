#pragma once

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

/// Replaces every library function, for code that has no C library, by branch-free arithmetic that works on
/// vectors. Float32 exp, log, tanh and erf become those of `approximating_functions`. The rest are within
/// about 4 units in the last place over their whole range, with C's special cases, be fma fused or not.
/// A float32 function needs no float64.
Rewriter expanding_library_functions();

}  // namespace ingot
