#include "compiler/schedule/cpu/matrices.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot {
namespace {

/// A free number of rows is cut into equal blocks when it is known, as a fixed number was.
Expr rows_per_task(Expr rows, const Blocking& blocking) {
  if (rows.is(Op::constant) || blocking.is_row_by_row) return blocking.rows;
  return max(ceil_div(rows, max(ceil_div(rows, most_rows_per_task), 1)), 1);
}

}  // namespace

void emit_matmul(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Matrices matrices(lowering, stage, true);
  const Blocking blocking =
      choose_blocking(lowering.target, estimate(matrices.count), estimate(matrices.rows),
                      estimate(matrices.columns), estimate(matrices.depth));
  const Tile tile = blocking.tile;
  const TaskGrid grid(code, matrices.count, {matrices.rows, rows_per_task(matrices.rows, blocking)},
                      {ceil_div(matrices.columns, tile.columns()), blocking.panels});

  Product product{.tile = tile, .rows = grid.rows, .is_row_by_row = blocking.is_row_by_row};
  matrices.supply_left(product, grid.matrix, grid.rows.start(), grid.rows_key());
  Panels(lowering, matrices.right(grid.matrix), tile, blocking.panels)
      .supply(product, grid.panels.start(), grid.panels.length(), grid.panels_key());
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
