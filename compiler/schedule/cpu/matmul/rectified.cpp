#include "compiler/schedule/cpu/matmul/rectified.hpp"

#include <algorithm>

#include "compiler/schedule/cpu/matmul/sparse_rows.hpp"

namespace ingot {

bool skips_zeros(Lowering& lowering, const Matrices& matrices) {
  const Node& product = matrices.stage.root();
  // A free number of rows may be so small that the weights are better streamed, but hardly in an image.
  const int64_t rows = product.is<primitive::Conv>() ? estimate(matrices.rows) : matrices.rows->bounds.low;
  // Its tasks are larger, and must not leave most cores idle.
  constexpr int64_t fewest_tasks = 4;
  const int64_t tasks =
      rows / SparseRows::fewest_rows * ceil_div(estimate(matrices.columns), SparseRows::most_columns);
  return matrices.count == 1 && tasks >= fewest_tasks &&
         SparseRows::suits(lowering, product.inputs[0], rows, right_operand(matrices, 0)) &&
         lowering.choices.flag("skips_zeros", true);
}

Blocking blocking_for_zeros(Blocking blocking, ProductExtent extent) {
  constexpr int64_t enough_tasks = 8;
  const int64_t panels = ceil_div(extent.columns, blocking.tile.columns());
  blocking.panels = round_up(blocking.panels, SparseRows::panels_at_once(blocking.tile, panels));
  const int64_t pieces = ceil_div(enough_tasks, ceil_div(panels, blocking.panels));
  constexpr int64_t least = SparseRows::fewest_rows * 9 / 8;  // even pieces are shorter than their limit
  const int64_t rows = std::clamp(ceil_div(extent.rows, pieces), least, 2 * least);
  blocking.fewest_rows = std::max(blocking.fewest_rows, rows);
  blocking.most_rows = pieces > 1 && !blocking.is_row_by_row ? rows : std::max(blocking.most_rows, rows);
  return blocking;
}

void emit_without_zeros(Lowering& lowering, const Matrices& matrices, const TaskGrid& grid, Tile tile,
                        const PanelRun& right, const Epilogue& epilogue, const Code::Body& tiles) {
  const RowElement element = left_elements(matrices, part_in(grid));
  const SparseRows rows(lowering, grid.rows, estimate(matrices.depth), grid.rows_key(),
                        estimate(matrices.columns),
                        [&](Expr row, Expr k) { return lowering.read(element(row, k)); });
  lowering.code.branch(rows.are_listed(), [&] { rows.multiply(tile, right, grid.panels, epilogue); }, tiles);
}

}  // namespace ingot
