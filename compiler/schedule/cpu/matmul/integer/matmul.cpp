#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/operands.hpp"
#include "compiler/schedule/cpu/matmul/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

void emit_integer_matmul(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Matrices matrices(lowering.graph, stage, true);
  const Expr any_matrix = matrices.count == 1 ? 0 : counter("any", matrices.count);
  IntegerProduct product(lowering, stage.root(), right_operand(matrices, any_matrix), 0,
                         estimate(matrices.rows));
  product.tune_tasks(matrices.count);
  const Blocking& blocking = product.blocking();
  const Tile tile = blocking.tile;
  const TaskGrid grid(code, matrices.count,
                      {matrices.rows, rows_per_task(blocking, matrices.count, matrices.rows)},
                      {ceil_div(matrices.columns, tile.columns()), blocking.panels});
  product.narrow_to(right_operand(matrices, grid.matrix));

  const LeftOperand left = product.staged(grid.rows, grid.rows_key(), [&](Expr row, Expr k) {
    return matrices.factor(0, matrices.point(grid.matrix, grid.rows.start() + row, 0), k);
  });
  product.emit(left, grid.panels, grid.panels_key(), [&](Expr row, Expr slot, const auto& sum) {
    const Expr panel = grid.panels.start() + slot;
    for_each_column(code, tile, panel, matrices.columns, [&](Expr column) {
      emit_epilogue(lowering, stage,
                    matrices.point(grid.matrix, grid.rows.start() + row, panel * tile.columns() + column),
                    sum(column));
    });
  });
}

}  // namespace ingot
