#include "compiler/schedule/cpu/conv/single_pixel.hpp"
#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/lone_row.hpp"
#include "compiler/schedule/cpu/matmul/paired.hpp"
#include "compiler/schedule/cpu/matmul/rectified.hpp"
#include "compiler/schedule/cpu/matmul/thin/thin.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

constexpr int64_t fewest_streamed_weights = 1 << 16;

/// With more, arithmetic takes longer than memory does.
int64_t most_streamed_rows(DType weights) { return 2 * size_of(weights); }

void emit_tiles(Lowering& lowering, const Matrices& matrices, const Blocking& blocking, const TaskGrid& grid,
                const Panels& panels, bool is_rectified = false) {
  const Tile tile = blocking.tile;
  const MatrixPart part = part_in(grid);
  Epilogue epilogue{finish_of(lowering, matrices, part, tile),
                    finishes_in_registers(lowering.choices, matrices.stage, estimate(matrices.depth))};
  if (prefetches_results(lowering.choices)) {
    epilogue.prefetch = [&](Expr row, Expr slot, int64_t column) {
      prefetch_epilogue(lowering, matrices.stage,
                        matrices.point(part.matrix, part.first_row + row,
                                       (part.first_panel + slot) * tile.columns() + column));
    };
  }
  const PanelRun right = panels.supply(grid.panels.start(), grid.panels.length(), grid.panels_key());
  const auto tiles = [&] {
    const LeftOperand left = left_operand(lowering, matrices, part, grid.rows, grid.rows_key());
    const Factors factors{micro_kernel_for(lowering.target, matrices.dtype()), left, right,
                          pair_terms(lowering, matrices, tile, grid, left)};
    const Product product{tile, grid.rows, grid.panels.length(), blocking.is_row_by_row, factors, epilogue};
    (blocking.is_row_by_row ? emit_product_or_lone_row : emit_product)(lowering.code, lowering.target,
                                                                       product);
  };
  is_rectified ? emit_without_zeros(lowering, matrices, grid, tile, right, epilogue, tiles) : tiles();
}

/// For one matrix of constant weights, which few rows stream and more rows take in tiles.
void emit_tiles_or_streams(Lowering& lowering, const Matrices& matrices) {
  const Tile tile = tile_for_pairs(lowering, matrices).value_or(float_stream_tile(lowering.target));
  const Blocking blocking =
      blocking_beside_streams(lowering, matrices, tile, most_streamed_rows(DType::float16));
  const Panels panels(lowering, right_operand(matrices, 0), tile, blocking.panels);
  const PanelRun all = panels.supply(0, panels.per_group(), 0);
  FewRows few(lowering, matrices, tile, estimate(matrices.depth) * size_of(all.buffer.dtype),
              most_streamed_rows(all.buffer.dtype));
  const auto stream = [&](Expr task) {
    few.stream(task, {micro_kernel_for(lowering.target, DType::float32),
                      left_operand(lowering, matrices, {}, few.rows(), 0), all});
  };
  few.emit_or_tiles(blocking, stream,
                    [&](const TaskGrid& grid) { emit_tiles(lowering, matrices, blocking, grid, panels); });
}

void emit_with_panels(Lowering& lowering, const Stage& stage, const Matrices& matrices) {
  const bool is_rectified = skips_zeros(lowering, matrices);
  if (matrices.count == 1 && matrices.dtype() == DType::float32 && !is_rectified) {
    const RightOperand right = right_operand(matrices, 0);
    const auto constant = constant_of(lowering, right);
    const bool may_stream = constant &&
                            are_few(matrices.rows, most_streamed_rows(constant->tensor.dtype())) != false &&
                            estimate(matrices.depth * matrices.columns) >= fewest_streamed_weights;
    if (lies_in_panels(lowering, right, float_stream_tile(lowering.target)) ||
        (may_stream && lowering.choices.flag("streams", true, Shapes::weights))) {
      return emit_tiles_or_streams(lowering, matrices);
    }
  }
  const Target target = micro_kernel_for(lowering.target, matrices.dtype())->seen_by_tiles(lowering.target);
  Blocking blocking =
      tuned_blocking(lowering.choices, target, extent_of(matrices), tile_for_pairs(lowering, matrices));
  blocking = blocking_for_single_pixel(blocking, stage, extent_of(matrices));
  if (is_rectified) blocking = blocking_for_zeros(blocking, extent_of(matrices));
  tasks_of(lowering, matrices, blocking).emit(lowering.code, [&](const TaskGrid& grid) {
    emit_tiles(lowering, matrices, blocking, grid,
               Panels(lowering, right_operand(matrices, grid.matrix), blocking.tile, blocking.panels,
                      matrices.dtype()),
               is_rectified);
  });
}

}  // namespace

bool is_wide_matmul(const Target& target, const Node& node) {
  if (!node.is<primitive::MatMul>() || !node.definition.is(Op::reduce) || is_heavy(node)) return false;
  const Expr term = node.definition[1];
  const MicroKernel* kernel = micro_kernel_for(target, term.dtype());
  return kernel != nullptr && kernel->sums == kernel->factors && term.is(Op::mul) &&
         term[0].is(Op::element) && term[1].is(Op::element);
}

void emit_matmul(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  emit_thin_product_or(lowering, matrices, [&] { emit_with_panels(lowering, stage, matrices); });
}

}  // namespace ingot
