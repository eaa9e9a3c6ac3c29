#pragma once

#include <functional>

#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// Where an element of a matrix lies. Its columns must be neighbours in memory.
using MatrixPlace = std::function<Expr(Expr row, Expr column)>;

/// Copies `from`, which has these rows and columns, to its transpose. It moves squares of `lanes` through the
/// registers, so both must have room for whole squares.
void emit_transpose(Code& code, int lanes, Expr rows, Expr columns, const MatrixPlace& from,
                    const MatrixPlace& to);

}  // namespace ingot
