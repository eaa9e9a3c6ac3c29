// A stage that is a matrix product, in the driver's terms: its tasks, its operands and its epilogue.
#pragma once

#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/cpu/matmul/staged_rows.hpp"
#include "compiler/schedule/lowering/matrices.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

/// Where a task's part of a product starts.
struct MatrixPart {
  Expr matrix = 0;
  Expr first_row = 0;
  Expr first_panel = 0;
};

inline MatrixPart part_in(const TaskGrid& grid) {
  return {grid.matrix, grid.rows.start(), grid.panels.start()};
}

ProductExtent extent_of(const Matrices& matrices);
ProductTasks tasks_of(const Lowering& lowering, const Matrices& matrices, const Blocking& blocking);

RightOperand right_operand(const Matrices& matrices, Expr matrix);
/// Whether the right operand is one constant, whose panels no run has to stage.
bool has_packed_weights(const Lowering& lowering, const Matrices& matrices);
RowElement left_elements(const Matrices& matrices, MatrixPart part);
/// Whether each row of the left operand lies in memory, in order.
bool is_left_ready(const Lowering& lowering, const Matrices& matrices);

/// The part's `rows`, unless they are bytes. They are first copied to scratch memory if they have to be
/// computed or are scattered; `key` is the same for two tasks only if those rows are.
LeftOperand left_operand(Lowering& lowering, const Matrices& matrices, MatrixPart part, Piece rows, Expr key);

/// Emits all that follows the product in its stage. `handover` is given a row of the part, and a column.
Finish finish_of(Lowering& lowering, const Matrices& matrices, MatrixPart part, Tile tile,
                 std::function<Handover(Expr row, Expr column)> handover = {});

}  // namespace ingot
