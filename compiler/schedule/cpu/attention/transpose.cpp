#include "compiler/schedule/cpu/attention/transpose.hpp"

#include "compiler/ir/loop/shuffles.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"

namespace ingot {

void emit_transpose(Code& code, int lanes, Expr rows, Expr columns, const MatrixPlace& from,
                    const MatrixPlace& to) {
  code.loops("square", {ceil_div(rows, lanes), ceil_div(columns, lanes)}, [&](const Exprs& square) {
    const Expr row = square[0] * lanes;
    const Expr column = square[1] * lanes;
    Exprs vectors;
    for (int i = 0; i < lanes; ++i)
      vectors.push_back(code.let("row", vector_at(from(row + i, column), 0, lanes)));
    vectors = deinterleaved(vectors, [&](Expr vector) { return code.let("row", vector); });
    for (int i = 0; i < lanes; ++i) code.store(vector_at(to(column + i, row), 0, lanes), vectors[i]);
  });
}

}  // namespace ingot
