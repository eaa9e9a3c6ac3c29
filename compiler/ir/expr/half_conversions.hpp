#pragma once

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

/// Replaces casts to and from bfloat16 by integer arithmetic, and those of float16 too if `includes_float16`.
/// The generated code then calls no conversion helpers.
Rewriter expanding_half_conversions(bool includes_float16);

}  // namespace ingot
