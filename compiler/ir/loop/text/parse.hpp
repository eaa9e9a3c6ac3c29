#pragma once

#include <string_view>
#include <vector>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// Reads the kernels that `to_text` wrote (docs/loop-ir.md). An Error points at the line and column.
/// Names are resolved here; the other rules are left to `verify`.
std::vector<Kernel> parse_kernels(std::string_view text);

}  // namespace ingot
