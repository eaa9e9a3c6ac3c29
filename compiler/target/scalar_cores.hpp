// Cores with neither vectors nor caches to schedule for, such as a Cortex-M.
#pragma once

#include "compiler/target/target.hpp"

namespace ingot {

inline bool is_scalar(const Target& target) { return target.lanes == 1; }

/// Without one, the C compiler's runtime does the arithmetic.
inline bool has_fpu(const Target& target) { return !is_scalar(target) || target.has("vfp4d16sp"); }

}  // namespace ingot
