// A team of threads takes a row, and its members take the trees in turn. Many rows have small teams, so that
// the threads of a warp walk the same tree and share its upper branches. A few rows have a block each.
#include <algorithm>
#include <cstdint>

#include "compiler/schedule/gpu/team.hpp"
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

void emit_teams(const ForestOperands& forest, Expr thread, int64_t count, int64_t width) {
  Code& code = forest.lowering.code;
  const Teams teams(code, *forest.lowering.target.gpu, thread, count, width, count == 1);
  const int64_t passes = (forest.targets + most_targets - 1) / most_targets;
  const Shape grid{ceil_div(forest.rows, count), passes};
  const Exprs task = unflatten(code.tasks(element_count(grid)), grid);
  const Expr row = task[0] * count + teams.team;

  Exprs totals((forest.targets + passes - 1) / passes);
  for (Expr& total : totals) total = code.let("total", forest.no_vote());
  const auto target_of = [&](size_t i) { return task[1] * totals.size() + i; };
  code.branch(row < forest.rows, [&] {
    code.loop("round", ceil_div(forest.trees - teams.member, width), [&](Expr round) {
      const Expr leaf = leaf_reached(forest, row, round * width + teams.member);
      const Expr first = forest.first_target(leaf);
      for (size_t i = 0; i < totals.size(); ++i) {
        const Expr vote = target_of(i) - first;
        code.branch(vote >= 0 && vote < forest.width, [&] {
          const Expr weight = forest.buffer(ForestInput::weights)[leaf * forest.width + vote];
          code.assign(totals[i], forest.combined(totals[i], weight));
        });
      }
    });
  });
  for (size_t i = 0; i < totals.size(); ++i) {
    const Expr total = teams.combine(forest.combiner, totals[i]);
    code.branch(eq(teams.member, 0) && row < forest.rows && target_of(i) < forest.targets,
                [&] { code.store(forest.total(row, target_of(i)), total); });
  }
}

}  // namespace

void emit_forest(Lowering& lowering, const Node& node) {
  const ForestOperands forest(lowering, node);
  const Gpu& gpu = *lowering.target.gpu;
  const int64_t threads = std::min<int64_t>(gpu.most_threads, 128);
  const int64_t teams = std::min<int64_t>(threads, Gpu::warp);
  const Expr thread = lowering.code.threads(threads);
  lowering.code.branch(
      forest.rows < teams * gpu.processors, [&] { emit_teams(forest, thread, 1, threads); },
      [&] { emit_teams(forest, thread, teams, threads / teams); });
}

}  // namespace ingot::gpu
