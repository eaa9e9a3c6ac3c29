#include "compiler/schedule/cpu/attention/transpose.hpp"

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"

namespace ingot {
namespace {

/// Swaps the blocks of `size` lanes that lie off the diagonal of two rows.
void swap_blocks(Code& code, Expr& upper, Expr& lower, int size) {
  const int lanes = upper->lanes;
  Exprs firsts;
  Exprs seconds;
  for (int lane = 0; lane < lanes; ++lane) {
    const int source = (lane & size) == 0 ? lane : lanes + lane - size;
    firsts.emplace_back(source);
    seconds.emplace_back(source + size);
  }
  const Expr swapped = code.let("row", pick(upper, lower, firsts));
  lower = code.let("row", pick(upper, lower, seconds));
  upper = swapped;
}

}  // namespace

void emit_transpose(Code& code, int lanes, Expr rows, Expr columns, const MatrixPlace& from,
                    const MatrixPlace& to) {
  code.loops("square", {ceil_div(rows, lanes), ceil_div(columns, lanes)}, [&](const Exprs& square) {
    const Expr row = square[0] * lanes;
    const Expr column = square[1] * lanes;
    Exprs vectors;
    for (int i = 0; i < lanes; ++i)
      vectors.push_back(code.let("row", vector_at(from(row + i, column), 0, lanes)));
    for (int size = lanes / 2; size > 0; size /= 2) {
      for (int i = 0; i < lanes; ++i) {
        if ((i & size) == 0) swap_blocks(code, vectors[i], vectors[i + size], size);
      }
    }
    for (int i = 0; i < lanes; ++i) code.store(vector_at(to(column + i, row), 0, lanes), vectors[i]);
  });
}

}  // namespace ingot
