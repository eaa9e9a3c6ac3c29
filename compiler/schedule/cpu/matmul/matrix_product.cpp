#include "compiler/schedule/cpu/matmul/matrix_product.hpp"

#include <algorithm>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/schedule/cpu/matmul/transposed.hpp"

namespace ingot {
namespace {

bool is_left_transposed(const Lowering& lowering, const Matrices& matrices, int lanes) {
  const Expr row = counter("probe", matrices.rows);
  const Exprs point = matrices.point(counter("matrix", matrices.count), row, 0);
  return 2 * std::min(estimate(matrices.rows), estimate(matrices.depth)) >= lanes &&
         runs_along(lowering, matrices.factor(0, point, counter("k", matrices.depth)), row);
}

}  // namespace

ProductExtent extent_of(const Matrices& matrices) {
  return {estimate(matrices.count), estimate(matrices.rows), estimate(matrices.columns),
          estimate(matrices.depth)};
}

ProductTasks tasks_of(const Lowering& lowering, const Matrices& matrices, const Blocking& blocking) {
  const TaskShape blocks{matrices.count,
                         {matrices.rows, rows_per_task(blocking, matrices.count, matrices.rows)},
                         {ceil_div(matrices.columns, blocking.tile.columns()), blocking.panels}};
  return {blocks, blocking.tile, steps_of(matrices.stage.root(), matrices.depth),
          has_packed_weights(lowering, matrices)};
}

RightOperand right_operand(const Matrices& matrices, Expr matrix) {
  return {1, {matrices.depth}, matrices.columns, [&matrices, matrix](Expr, const Exprs& k, Expr column) {
            return matrices.factor(1, matrices.point(matrix, 0, column), k[0]);
          }};
}

bool has_packed_weights(const Lowering& lowering, const Matrices& matrices) {
  return matrices.count == 1 && constant_of(lowering, right_operand(matrices, 0));
}

RowElement left_elements(const Matrices& matrices, MatrixPart part) {
  return [&matrices, part](Expr row, Expr k) {
    return matrices.factor(0, matrices.point(part.matrix, part.first_row + row, 0), k);
  };
}

bool is_left_ready(const Lowering& lowering, const Matrices& matrices) {
  const Expr k = counter("probe", matrices.depth);
  const Exprs point = matrices.point(counter("matrix", matrices.count), counter("row", matrices.rows), 0);
  const Access access = lowering.behind_views(matrices.factor(0, point, k));
  if (!lowering.fusion.is_stored[access.value]) return false;
  const auto offset = affine_in(offset_in(lowering.graph[access.value], access.indices), k);
  return offset && offset->stride == 1;
}

LeftOperand left_operand(Lowering& lowering, const Matrices& matrices, MatrixPart part, Piece rows,
                         Expr key) {
  const RowElement element = left_elements(matrices, part);
  if (is_left_ready(lowering, matrices))
    return [&lowering, element](Expr row, Expr, const Exprs& k) { return lowering.read(element(row, k[0])); };
  const int lanes = micro_kernel_for(lowering.target, matrices.dtype())->seen_by_tiles(lowering.target).lanes;
  const RowLayout layout{matrices.dtype(), matrices.depth, round_up(matrices.depth, lanes), lanes};
  const auto stage = is_left_transposed(lowering, matrices, lanes) ? stage_transposed_rows : stage_rows;
  return stage(lowering, rows, key, layout, element).at;
}

Finish finish_of(Lowering& lowering, const Matrices& matrices, MatrixPart part, Tile tile,
                 std::function<Handover(Expr, Expr)> handover) {
  return [=, &lowering, &matrices](Expr row, Expr slot, const std::function<Expr(Expr)>& sum) {
    const Expr panel = part.first_panel + slot;
    for_each_column(lowering.code, tile, panel, matrices.columns, [&](Expr offset) {
      const Expr column = panel * tile.columns() + offset;
      emit_epilogue(lowering, matrices.stage, matrices.point(part.matrix, part.first_row + row, column),
                    sum(offset), handover ? handover(row, column) : Handover{});
    });
  };
}

}  // namespace ingot
