#pragma once

#include <string_view>
#include <vector>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/declarations.hpp"

namespace ingot {

/// Reads the kernels that `to_text` wrote (docs/internals/architecture.md). An Error points at the line and
/// column. Names are resolved here; the other rules are left to `verify`.
std::vector<Kernel> parse_kernels(std::string_view text);

/// One of them, within another text.
Kernel parse_kernel(Tokens& tokens, Declarations declared);

/// Declares "size n" or "signed size n".
Expr parse_size(Tokens& tokens, Declarations& declared);

}  // namespace ingot
