// Operations that are built from matrix products.
#pragma once

#include <string_view>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// NumPy's einsum, as a chain of matrix products from left to right.
Value einsum(std::string_view equation, const Values& operands);

/// Each of `rows` times each of the matrices of `weights` that its row of `groups` names, plus that
/// matrix's row of `biases`, which may be undefined. The result is [rows, choices, columns].
Value grouped_matmul(Value rows, Value weights, Value groups, Value biases);

}  // namespace ingot
