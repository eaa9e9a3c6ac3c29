#pragma once

#include <string_view>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// NumPy's einsum, as a chain of matrix products from left to right.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace ingot
