#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/operands.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

constexpr int64_t fewest_streamed_weights = 1 << 16;

/// With more, arithmetic takes longer than memory does.
int64_t most_streamed_rows(DType weights) { return 2 * size_of(weights); }

ProductExtent extent_of(const Matrices& matrices) {
  return {estimate(matrices.count), estimate(matrices.rows), estimate(matrices.columns)};
}

void emit_tiles(Lowering& lowering, const Stage& stage, const Matrices& matrices, const Blocking& blocking,
                const TaskGrid& grid, const Panels& panels) {
  const Tile tile = blocking.tile;
  Product product{.tile = tile, .rows = grid.rows, .is_row_by_row = blocking.is_row_by_row};
  product.finishes_in_registers = finishes_in_registers(lowering.choices, stage, estimate(matrices.depth));
  supply_left(lowering, matrices, product, grid.matrix, grid.rows.start(), grid.rows_key());
  product.right = panels.supply(grid.panels.start(), grid.panels.length(), grid.panels_key());
  product.finish = [&](Expr row, Expr slot, const auto& sum) {
    const Expr panel = grid.panels.start() + slot;
    for_each_column(lowering.code, tile, panel, matrices.columns, [&](Expr column) {
      emit_epilogue(lowering, stage,
                    matrices.point(grid.matrix, grid.rows.start() + row, panel * tile.columns() + column),
                    sum(column));
    });
  };
  if (prefetches_results(lowering.choices)) {
    product.prefetch = [&](Expr row, Expr slot, int64_t column) {
      prefetch_epilogue(lowering, stage,
                        matrices.point(grid.matrix, grid.rows.start() + row,
                                       (grid.panels.start() + slot) * tile.columns() + column));
    };
  }
  emit_product(lowering.code, product);
}

/// For one matrix of constant weights, which few rows stream and more rows take in tiles.
void emit_tiles_or_streams(Lowering& lowering, const Stage& stage, const Matrices& matrices) {
  Code& code = lowering.code;
  const Tile tile = float_stream_tile(lowering.target);
  Blocking blocking = choose_blocking(lowering.target, tile, estimate(matrices.rows),
                                      estimate(matrices.columns), estimate(matrices.depth));
  if (are_few(matrices.rows, most_streamed_rows(DType::float16)) != true)
    blocking = tuned_tasks(lowering.choices, blocking, extent_of(matrices));
  const Panels panels(lowering, right_operand(matrices, 0), tile, blocking.panels);
  const PanelRun all = panels.supply(0, panels.per_group(), 0);
  const int64_t most_rows = most_streamed_rows(all.buffer.dtype);
  FewRows few(lowering, stage, matrices, tile,
              estimate(matrices.depth) * tile.columns() * size_of(all.buffer.dtype), most_rows);
  const auto stream = [&](Expr task) {
    Product product{.tile = tile, .rows = few.rows(), .right = all};
    supply_left(lowering, matrices, product, 0, 0, 0);
    stream_floats(code, few, task, product);
  };
  const Piece rows{matrices.rows, rows_per_task(blocking, 1, matrices.rows)};
  const Piece columns{all.count, blocking.panels};
  const auto take_tiles = [&](Expr task) {
    emit_tiles(lowering, stage, matrices, blocking, TaskGrid(code, task, 1, rows, columns), panels);
  };
  emit_either(code, are_few(matrices.rows, most_rows), {few.tasks(), stream},
              {rows.count() * columns.count(), take_tiles});
}

}  // namespace

void emit_matmul(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  if (matrices.count == 1) {
    const RightOperand right = right_operand(matrices, 0);
    const auto dtype = constant_type(lowering, right);
    const bool may_stream = dtype && are_few(matrices.rows, most_streamed_rows(*dtype)) != false &&
                            estimate(matrices.depth * matrices.columns) >= fewest_streamed_weights;
    if (lies_in_panels(lowering, right, float_stream_tile(lowering.target)) ||
        (may_stream && lowering.choices.flag("streams", true, Shapes::weights))) {
      return emit_tiles_or_streams(lowering, stage, matrices);
    }
  }
  const Blocking blocking =
      tuned_blocking(lowering.choices, lowering.target, extent_of(matrices), estimate(matrices.depth));
  const TaskGrid grid(lowering.code, matrices.count,
                      {matrices.rows, rows_per_task(blocking, matrices.count, matrices.rows)},
                      {ceil_div(matrices.columns, blocking.tile.columns()), blocking.panels});
  emit_tiles(lowering, stage, matrices, blocking, grid,
             Panels(lowering, right_operand(matrices, grid.matrix), blocking.tile, blocking.panels));
}

}  // namespace ingot
