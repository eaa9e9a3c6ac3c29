#include "compiler/schedule/cpu/matmul/thin/thin.hpp"

#include "compiler/schedule/cpu/matmul/few_rows.hpp"
#include "compiler/schedule/cpu/matmul/transposed.hpp"

namespace ingot {
namespace {

constexpr int64_t most_fixed_rows = 8;
constexpr int64_t most_free_rows = 4;  // which are taken one at a time
constexpr int64_t most_columns = 4;
constexpr int64_t most_lines_at_once = 4;
constexpr int64_t least_inner_depth = 32;  // that pays for adding up a vector's lanes

using Method = void (*)(const ThinProduct&);

/// The one that reads the wide operand along its memory, or null.
Method method_for(const ThinProduct& product) {
  const Expr k = counter("k", product.matrices.depth);
  const Expr j = counter("line", product.wide_lines);
  const Access element = product.wide(counter("matrix", product.matrices.count), j, k);
  if (runs_along(product.lowering, element, k))
    return estimate(product.matrices.depth) >= least_inner_depth ? emit_inner_products : nullptr;
  return product.wide_lines != 1 && runs_along(product.lowering, element, j) ? emit_outer_products : nullptr;
}

}  // namespace

void emit_thin_product_or(Lowering& lowering, const Matrices& matrices, const Code::Body& otherwise) {
  if (matrices.count * matrices.rows * matrices.columns == 0) return otherwise();
  const int64_t most_rows = matrices.rows.as_integer() ? most_fixed_rows : most_free_rows;
  const ThinProduct by_rows(lowering, matrices, 0, most_rows);
  const ThinProduct by_columns(lowering, matrices, 1, most_columns);
  const Method for_rows = has_packed_weights(lowering, matrices) ? nullptr : method_for(by_rows);
  const Expr has_few_rows = for_rows != nullptr ? are_few(matrices.rows, most_rows) : false;
  const Method for_columns = matrices.columns->bounds.high <= most_columns ? method_for(by_columns) : nullptr;
  if (has_few_rows != true && for_columns != nullptr) return for_columns(by_columns);
  lowering.code.branch(has_few_rows, [&] { for_rows(by_rows); }, otherwise);
}

ThinProduct::ThinProduct(Lowering& lowering, const Matrices& matrices, size_t thin_side, int64_t most_lines)
    : lowering(lowering),
      matrices(matrices),
      kernel(*micro_kernel_for(lowering.target, matrices.dtype())),
      lanes(kernel.seen_by_tiles(lowering.target).lanes),
      thin_lines(min(thin_side == 0 ? matrices.rows : matrices.columns, most_lines)),
      wide_lines(thin_side == 0 ? matrices.columns : matrices.rows),
      thin_side_(thin_side) {}

Exprs ThinProduct::point(Expr matrix, Expr i, Expr j) const {
  return thin_side_ == 0 ? matrices.point(matrix, i, j) : matrices.point(matrix, j, i);
}

Access ThinProduct::thin(Expr matrix, Expr i, Expr k) const {
  return matrices.factor(thin_side_, point(matrix, i, 0), k);
}

Access ThinProduct::wide(Expr matrix, Expr j, Expr k) const {
  return matrices.factor(1 - thin_side_, point(matrix, 0, j), k);
}

void ThinProduct::finish(Expr matrix, Expr i, Expr j, Expr sum) const {
  emit_epilogue(lowering, matrices.stage, point(matrix, i, j), sum);
}

int64_t ThinProduct::thin_at_once() const {
  return even_piece(thin_lines.as_integer().value_or(1), most_lines_at_once);
}

}  // namespace ingot
