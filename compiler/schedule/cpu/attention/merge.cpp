// Joins the results of the parts that FewQueries has cut the keys into, always in the same order.
#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/matrices.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {

void emit_attention_merge(Lowering& lowering, const Group& group) {
  constexpr int64_t rows_per_task = 32;
  Code& code = lowering.code;
  const AttentionForm& form = *group.form;
  const Matrices mix(lowering.graph, group.stages[2], false);
  const Shape rows = part_of(lowering.graph.shape(*form.parts.results), 0, 2);
  const Expr parts = form.parts.count;
  const Buffer shrinks = code.buffer("shrinks", DType::float32, parts, Scope::scratch);

  Piece piece{element_count(rows), rows_per_task};
  piece.number = code.tasks(piece.count());
  code.loop("row", piece.length(), [&](Expr row) {
    const Exprs indices = unflatten(piece.start() + row, rows);
    const Expr head = code.let_index("head", indices[0], mix.count);
    const Expr query = code.let_index("query", indices[1], mix.rows);
    const auto result = [&](Expr part, Expr column) {
      return lowering.read({*form.parts.results, {head, query, part, column}});
    };
    const Expr highest = code.let("highest", minus_infinity());
    code.loop("part", parts,
              [&](Expr part) { code.assign(highest, raised(highest, result(part, mix.columns))); });
    const Expr total = code.let("total", cast(DType::float32, 0));
    code.loop("part", parts, [&](Expr part) {
      code.store(shrinks[part], weight_of(result(part, mix.columns), base_of(highest)));
      code.assign(total, fma(shrinks[part], result(part, mix.columns + 1), total));
    });
    code.vector_loop("column", mix.columns, lowering.target.lanes, [&](Expr column) {
      const Expr sum = code.let("sum", cast(DType::float32, 0));
      code.loop("part", parts, [&](Expr part) {
        code.assign(sum, weighted_sum(form, shrinks[part], result(part, column), sum));
      });
      emit_epilogue(lowering, mix.stage, mix.point(head, query, column), normalized(form, sum, 1 / total));
    });
  });
}

}  // namespace ingot
