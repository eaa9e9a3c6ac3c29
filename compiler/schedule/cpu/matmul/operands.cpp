#include "compiler/schedule/cpu/matmul/operands.hpp"

#include "compiler/ir/expr/polynomial.hpp"

namespace ingot {
namespace {

bool is_left_ready(const Lowering& lowering, const Matrices& matrices) {
  const Expr k = counter("probe", matrices.depth);
  const Exprs point = matrices.point(counter("matrix", matrices.count), counter("row", matrices.rows), 0);
  const Access access = lowering.behind_views(matrices.factor(0, point, k));
  if (!lowering.fusion.is_stored[access.value]) return false;
  const auto offset = affine_in(offset_in(lowering.graph[access.value], access.indices), k);
  return offset && offset->stride == 1;
}

}  // namespace

RightOperand right_operand(const Matrices& matrices, Expr matrix) {
  return {1, {matrices.depth}, matrices.columns, [&matrices, matrix](Expr, const Exprs& k, Expr column) {
            return matrices.factor(1, matrices.point(matrix, 0, column), k[0]);
          }};
}

void supply_left(Lowering& lowering, const Matrices& matrices, Product& product, Expr matrix, Expr first_row,
                 Expr key) {
  const auto read = [&lowering, &matrices, matrix, first_row](Expr row, Expr k) {
    return lowering.read(matrices.factor(0, matrices.point(matrix, first_row + row, 0), k));
  };
  if (is_left_ready(lowering, matrices)) {
    product.left = [read](Expr row, Expr, const Exprs& k) { return read(row, k[0]); };
    return;
  }
  Code& code = lowering.code;
  const int lanes = lowering.target.lanes;
  const Expr stride = round_up(matrices.depth, lanes);
  const Buffer staged = code.buffer("left", DType::float32, product.rows.size * stride, Scope::scratch);
  code.unless_staged(key, [&] {
    code.loop("row", product.rows.length(), [&](Expr row) {
      code.vector_loop("k", matrices.depth, lanes,
                       [&](Expr k) { code.store(staged[row * stride + k], read(row, k)); });
    });
  });
  product.left = [staged, stride](Expr row, Expr, const Exprs& k) { return staged[row * stride + k[0]]; };
}

}  // namespace ingot
