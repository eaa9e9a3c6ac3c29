#include "compiler/schedule/cpu/operands.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot {

void emit_matmul(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Matrices matrices(lowering.graph, stage, true);
  const Blocking blocking = choose_blocking(lowering.target, estimate(matrices.rows),
                                            estimate(matrices.columns), estimate(matrices.depth));
  const Tile tile = blocking.tile;
  const TaskGrid grid(code, matrices.count,
                      {matrices.rows, rows_per_task(blocking, matrices.count, matrices.rows)},
                      {ceil_div(matrices.columns, tile.columns()), blocking.panels});

  Product product{.tile = tile, .rows = grid.rows, .is_row_by_row = blocking.is_row_by_row};
  supply_left(lowering, matrices, product, grid.matrix, grid.rows.start(), grid.rows_key());
  product.right = Panels(lowering, right_operand(matrices, grid.matrix), tile, blocking.panels)
                      .supply(grid.panels.start(), grid.panels.length(), grid.panels_key());
  product.finish = [&](Expr row, Expr slot, const auto& sum) {
    const Expr panel = grid.panels.start() + slot;
    for_each_column(code, tile, panel, matrices.columns, [&](Expr column) {
      emit_epilogue(lowering, stage,
                    matrices.point(grid.matrix, grid.rows.start() + row, panel * tile.columns() + column),
                    sum(column));
    });
  };
  emit_product(code, product);
}

}  // namespace ingot
