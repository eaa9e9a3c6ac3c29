#include "compiler/schedule/cpu/attention/few_queries.hpp"
#include "compiler/schedule/cpu/attention/many_queries.hpp"
#include "compiler/schedule/cpu/attention/score_rows.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_attention(Lowering& lowering, const Group& group) {
  const AttentionOperands operands(lowering, group);
  if (!group.form) return emit_score_rows(operands, group);

  ManyQueries many(operands, *group.form);
  FewQueries few(operands, *group.form, many.query_count());
  Code& code = lowering.code;
  const Expr task = code.tasks(many.task_count() + few.task_count());
  if (many.task_count() == 0) return few.emit(task);
  code.branch(
      few.task_count() == 0 ? true : task < many.task_count(), [&] { many.emit(task); },
      [&] { few.emit(task - many.task_count()); });
}

}  // namespace ingot
