// A team of threads takes a row, and its members take the trees in turn. Many rows have small teams, so that
// the threads of a warp walk the same tree and share its upper branches. A few rows have a block each.
#include <algorithm>
#include <cstdint>

#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/lowering/forest_operands.hpp"

namespace ingot::gpu {
namespace {

constexpr int64_t most_targets = 8;  // of a team, which keeps their totals in registers

Expr leaf_reached(const ForestOperands& forest, Expr row, Expr tree) {
  Code& code = forest.lowering.code;
  const Expr node = code.let("node", forest.buffer(ForestInput::roots)[tree]);
  code.repeat(node >= 0, [&] {
    const auto field = [&](int number) {
      return code.let(
          "field",
          forest.buffer(ForestInput::branches)[cast(DType::index, node) * BranchField::count + number]);
    };
    const Expr number = field(BranchField::column);
    const Expr threshold = field(BranchField::threshold);
    const Expr low = field(BranchField::low_child);
    const Expr high = field(BranchField::high_child);
    const Expr column = code.let("column", forest.buffer(ForestInput::columns)[cast(DType::index, number)]);
    const Expr key = key_of(forest.feature(row, feature_of(column)), column);
    code.assign(node, cast(DType::int32, select(key > threshold, high, low)));
  });
  return code.let("leaf", -1 - cast(DType::index, node));
}

/// `totals` are for the targets from `first_target` on.
void add_votes(const ForestOperands& forest, Expr leaf, Expr first_target, const Exprs& totals) {
  Code& code = forest.lowering.code;
  for (Expr vote = first_target - forest.first_target(leaf); const Expr total : totals) {
    code.branch(vote >= 0 && vote < forest.width, [&] {
      code.assign(total,
                  forest.combined(total, forest.buffer(ForestInput::weights)[leaf * forest.width + vote]));
    });
    vote = vote + 1;
  }
}

}  // namespace

void emit_forest(Lowering& lowering, const Node& node) {
  const ForestOperands forest(lowering, node);
  Code& code = lowering.code;
  const Gpu& gpu = *lowering.target.gpu;
  const int64_t threads = std::min<int64_t>(gpu.most_threads, 128);
  const int64_t most_teams = std::min<int64_t>(threads, Gpu::warp);
  const Expr has_few_rows = forest.rows < most_teams * gpu.processors;
  const Expr teams = select(has_few_rows, 1, most_teams);
  const Expr width = select(has_few_rows, threads, threads / most_teams);
  const int64_t passes = (forest.targets + most_targets - 1) / most_targets;
  const int64_t targets = (forest.targets + passes - 1) / passes;  // of a pass

  const Shape grid{ceil_div(forest.rows, teams), passes};
  const Exprs task = unflatten(code.tasks(element_count(grid)), grid);
  const Expr thread = code.threads(threads);
  const Expr team = code.let_index("team", thread % teams, teams);
  const Expr member = code.let_index("member", thread / teams, width);
  const Expr row = task[0] * teams + team;
  const Expr first_target = task[1] * targets;

  Exprs totals(targets);
  for (Expr& total : totals) total = code.let("total", forest.no_vote());
  code.branch(row < forest.rows, [&] {
    code.loop("round", ceil_div(forest.trees - member, width), [&](Expr round) {
      add_votes(forest, leaf_reached(forest, row, round * width + member), first_target, totals);
    });
  });

  const Buffer parts = code.buffer("parts", totals.front().dtype(), targets * threads, Scope::shared);
  for (int64_t i = 0; i < targets; ++i) code.store(parts[i * threads + thread], totals[i]);
  code.barrier();
  code.loop("round", ceil_div(targets, width), [&](Expr round) {
    const Expr i = round * width + member;
    code.branch(i < targets && row < forest.rows && first_target + i < forest.targets, [&] {
      const Expr other = counter(code.fresh_name("member"), width);
      code.store(forest.total(row, first_target + i),
                 reduce_over(forest.combiner, other, parts[i * threads + other * teams + team]));
    });
  });
}

}  // namespace ingot::gpu
