// Operands that lie in memory the other way round from how a product takes them.
#pragma once

#include <functional>

#include "compiler/schedule/cpu/attention/transpose.hpp"
#include "compiler/schedule/cpu/matmul/staged_rows.hpp"

namespace ingot {

/// Whether the steps of `counter` take `access`, or all that it is computed from, to neighbours in memory.
bool runs_along(const Lowering& lowering, const Access& access, Expr counter);

/// Writes each `element` of a matrix, whose rows are cheap to read, to its place in the transpose. That must
/// have room for whole squares of `lanes`, and gets anything in the excess.
void stage_transposed(Code& code, int lanes, Expr rows, Expr columns,
                      const std::function<Expr(Expr row, Expr column)>& element, const MatrixPlace& to);

/// As `stage_rows`, for an operand whose columns are cheap to read. The stride must be whole vectors.
StagedRows stage_transposed_rows(Lowering& lowering, Piece rows, Expr key, RowLayout layout,
                                 const RowElement& element);

}  // namespace ingot
