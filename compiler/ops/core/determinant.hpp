#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Of each square matrix in the last two axes.
Value determinant(Value x);

}  // namespace ingot
