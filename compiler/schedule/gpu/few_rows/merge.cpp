// A team of threads takes one column of one query's result, and its members take the parts in turn.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/lowering/matrices.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {

void emit_merge(Lowering& lowering, const Group& group) {
  constexpr int64_t width = 8;
  Code& code = lowering.code;
  const Gpu& gpu = *lowering.target.gpu;
  const AttentionForm& form = *group.form;
  const Matrices mix(lowering.graph, group.stages[2], false);
  const Expr parts = form.parts.count;
  const int64_t columns = std::min<int64_t>(Gpu::warp, gpu.most_threads / width);
  const Shape grid = concatenated(part_of(lowering.graph.shape(*form.parts.results), 0, 2),
                                  {ceil_div(mix.columns, columns)});
  const Exprs block = vector_start(code, code.tasks(element_count(grid)), grid);
  const Teams teams(code, gpu, code.threads(columns * width), columns, width, false);
  const Expr head = block[0];
  const Expr query = code.let_index("query", block[1], mix.rows);
  const Expr own = block[2] * columns + teams.team;
  const Expr column = code.let_index("column", min(own, mix.columns - 1), mix.columns);

  struct Part {
    Expr sum;
    Expr highest;
    Expr total;
  };
  std::vector<Part> taken;
  Expr highest = minus_infinity();
  for (int64_t first = 0; first < std::min(parts->bounds.high, KeyParts::most); first += width) {
    const Expr part = first + teams.member;
    const auto result = [&](Expr at, Expr otherwise) {
      const Expr stored = lowering.read({*form.parts.results, {head, query, min(part, parts - 1), at}});
      return code.let("part", select(part < parts, stored, otherwise));
    };
    taken.push_back({result(column, 0), result(mix.columns, minus_infinity()), result(mix.columns + 1, 0)});
    highest = raised(highest, taken.back().highest);
  }
  highest = teams.combine(Op::max, highest);
  Expr sum = cast(DType::float32, 0);
  Expr total = sum;
  for (const Part& part : taken) {
    const Expr shrink = code.let("shrink", weight_of(part.highest, base_of(highest)));
    sum = weighted_sum(form, shrink, part.sum, sum);
    total = fma(shrink, part.total, total);
  }
  sum = teams.combine(Op::add, sum);
  total = teams.combine(Op::add, total);
  code.branch(eq(teams.member, 0) && own < mix.columns, [&] {
    const Expr factor = code.let("factor", final_factor(lowering, form, head, highest, total));
    emit_epilogue(lowering, mix.stage, mix.point(head, query, column), normalized(form, sum, factor));
  });
}

}  // namespace ingot::gpu
