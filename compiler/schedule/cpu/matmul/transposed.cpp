#include "compiler/schedule/cpu/matmul/transposed.hpp"

#include <cstdint>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/loop/long_sums.hpp"

namespace ingot {

bool runs_along(const Lowering& lowering, const Access& access, Expr counter) {
  if (!counter.is(Op::counter)) return false;
  const InlinedNodes inlined = [&](ValueId value) {
    return lowering.fusion.is_stored[value] ? nullptr : lowering.fusion.producers[value];
  };
  const Node* node = inlined(access.value);
  const std::vector<Access> sources =
      node != nullptr ? accesses_of(lowering.graph, *node, node->definition, access.indices, inlined)
                      : std::vector{access};
  bool moves = false;
  for (const Access& source : sources) {
    const auto offset = affine_in(offset_in(lowering.graph[source.value], source.indices), counter);
    if (!offset || (offset->stride != 0 && offset->stride != 1)) return false;
    moves = moves || offset->stride == 1;
  }
  return moves;
}

/// Going through a small strip leaves the prologue and the ends of the rows to a plain loop.
void stage_transposed(Code& code, int lanes, Expr rows, Expr columns,
                      const std::function<Expr(Expr, Expr)>& element, const MatrixPlace& to) {
  constexpr int64_t strip_columns = 128;
  const Buffer strip = code.buffer("strip", to(0, 0).dtype(), lanes * strip_columns, Scope::local);
  const auto in_strip = [&](Expr row, Expr column) { return strip[row * strip_columns + column]; };
  for_each_block(code, rows, lanes, [&](Expr top, Expr height) {
    for_each_block(code, columns, strip_columns, [&](Expr left, Expr width) {
      code.loop("row", height, [&](Expr row) {
        code.vector_loop("c", width, lanes, [&](Expr column) {
          code.store(in_strip(row, column), element(top + row, left + column));
        });
      });
      emit_transpose(code, lanes, lanes, width, in_strip,
                     [&](Expr column, Expr row) { return to(left + column, top + row); });
    });
  });
}

StagedRows stage_transposed_rows(Lowering& lowering, Piece rows, Expr key, RowLayout layout,
                                 const RowElement& element) {
  Code& code = lowering.code;
  const Expr stride = skewed(layout.stride, layout.dtype);
  const Buffer buffer =
      code.buffer("left", layout.dtype, (rows.size + layout.lanes) * stride, Scope::scratch);
  const Slice taken = rows.taken();
  key = rows.key_of_taken(key);
  code.unless_staged(key, [&] {
    stage_transposed(
        code, layout.lanes, layout.depth, taken.count,
        [&](Expr k, Expr row) { return cast(layout.dtype, lowering.read(element(taken.first + row, k))); },
        [&](Expr row, Expr k) { return buffer[(taken.first + row) * stride + k]; });
  });
  return {rows, key,
          [buffer, stride](Expr row, Expr, const Exprs& k) { return buffer[row * stride + k.back()]; }};
}

}  // namespace ingot
