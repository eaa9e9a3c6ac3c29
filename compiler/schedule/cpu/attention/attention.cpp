#include "compiler/schedule/cpu/attention/few_queries.hpp"
#include "compiler/schedule/cpu/attention/many_queries.hpp"
#include "compiler/schedule/cpu/attention/score_rows.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

void emit_attention(Lowering& lowering, const Group& group) {
  const AttentionOperands operands(lowering, group);
  if (!group.form) return emit_score_rows(operands, group);

  // If the number of queries is free, the kernel has both ways.
  FewQueries few(operands, *group.form);
  ManyQueries many(operands, *group.form);
  const Expr has_few = group.form->queries() <= AttentionForm::few_queries;
  const Expr task = lowering.code.tasks(select(has_few, few.task_count(), many.task_count()));
  lowering.code.branch(has_few, [&] { few.emit(task); }, [&] { many.emit(task); });
}

}  // namespace ingot
