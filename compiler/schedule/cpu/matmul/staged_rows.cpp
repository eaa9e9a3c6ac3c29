#include "compiler/schedule/cpu/matmul/staged_rows.hpp"

namespace ingot {

StagedRows stage_rows(Lowering& lowering, Piece rows, Expr key, RowLayout layout, const RowElement& element) {
  Code& code = lowering.code;
  const Expr stride = layout.stride;
  const Buffer buffer = code.buffer("left", layout.dtype, rows.size * stride, Scope::scratch);
  key = rows.key_of_taken(key);
  code.unless_staged(key, [&] {
    rows.for_each_taken(code, [&](Expr row) {
      code.vector_loop("k", layout.depth, layout.lanes, [&](Expr k) {
        code.store(buffer[row * stride + k], staged_as(layout.dtype, lowering.read(element(row, k))));
      });
    });
  });
  return {rows, key,
          [buffer, stride](Expr row, Expr, const Exprs& k) { return buffer[row * stride + k.back()]; }};
}

Expr staged_as(DType dtype, Expr value) {
  const bool changes_sign = size_of(dtype) == 1 && dtype != value.dtype();
  return changes_sign ? cast(dtype, value) ^ INT8_MIN : cast(dtype, value);
}

}  // namespace ingot
