#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_integer_matmul(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  const Expr any_matrix = matrices.count == 1 ? 0 : counter("any", matrices.count);
  IntegerProduct product(lowering, stage.root(), right_operand(matrices, any_matrix), 0,
                         estimate(matrices.rows));
  product.tune_tasks(matrices.count);
  tasks_of(lowering, matrices, product.blocking()).emit(lowering.code, [&](const TaskGrid& grid) {
    product.narrow_to(right_operand(matrices, grid.matrix));
    product.emit(product.staged(grid.rows, grid.rows_key(), left_elements(matrices, part_in(grid))),
                 grid.panels, grid.panels_key(),
                 finish_of(lowering, matrices, part_in(grid), product.blocking().tile));
  });
}

}  // namespace ingot
