// The product of two small matrices of bytes. It is written in plain `dot`s, so it needs no operation of its
// own, and a code generator that has one instruction for it recognises that form.
#pragma once

#include <optional>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

struct MatrixDot {
  Expr rows;     ///< two of 8 bytes, one after the other
  Expr columns;  ///< likewise
  Expr sums;     ///< two by two int32, row by row
};

/// The sums, each plus the products of its row and its column.
Expr matrix_dot(const MatrixDot& operands);

/// The operands, if `matrix_dot` made `expr`.
std::optional<MatrixDot> as_matrix_dot(Expr expr);

}  // namespace ingot
