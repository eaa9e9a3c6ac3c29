#include "compiler/schedule/generic/rows.hpp"

#include <algorithm>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

/// The members of a team take the row's vectors in turn. A short row stays in their registers between the
/// passes.
RowLoop team_loop(Code& code, const Teams& teams, int64_t width, const Shape& extents, int lanes,
                  Expr has_row) {
  const Expr vectors = element_count(extents) / lanes;
  const Expr rounds = ceil_div(vectors, width);
  constexpr int64_t most_kept_elements = 16;
  const bool is_short =
      rounds.is(Op::constant) && estimate(rounds) <= std::min<int64_t>(most_kept_elements / lanes, 8);

  RowLoop loop{.lanes = lanes, .terms = rounds, .stores_results = has_row && eq(teams.member, 0)};
  loop.combine = [&teams](Op combiner, Expr partial) {
    return teams.combine(combiner, reduce_lanes(combiner, partial));
  };
  if (is_short)
    loop.keep = [&code](DType dtype) { return code.buffer("row", dtype, most_kept_elements, Scope::local); };
  loop.for_each = [=, &code, &teams](const RowLoop::Visit& visit, const Code::Body& after_block) {
    const auto take = [&](Expr round) {
      const Expr number = round * width + teams.member;
      code.branch(has_row && number < vectors, [&] {
        const Exprs start = vector_start(code, number, extents, lanes);
        for_each_lane(code, start, lanes, [&](const Exprs& indices) {
          visit(indices, round * lanes + indices.back() - start.back());
        });
      });
    };
    if (after_block) {
      return for_each_block(code, rounds, terms_per_block, [&](Expr first, Expr length) {
        code.loop("round", length, [&](Expr round) { take(first + round); });
        after_block();
      });
    }
    if (!is_short) return code.loop("round", rounds, take);
    for (int64_t round = 0; round < estimate(rounds); ++round) take(round);
  };
  return loop;
}

}  // namespace

void emit_rows(Lowering& lowering, const Stage& stage) {
  Code& code = lowering.code;
  const Gpu& gpu = *lowering.target.gpu;
  const Walk across(lowering, stage, false);
  const Walk along(lowering, stage, true);
  const Expr rows = element_count(across.extents());
  const bool is_contiguous =
      std::ranges::count(stage.reduced, *innermost_axis(stage.domain, stage.layout)) > 0;
  const int lanes = is_contiguous ? lanes_dividing(along.extents().back()) : 1;
  const RowTeams usual =
      choose_row_teams(gpu, estimate(rows), estimate(element_count(along.extents())) / lanes, is_contiguous);

  const int64_t threads = usual.rows * usual.width;
  const int64_t width = lowering.choices.number("team", usual.width, powers_of_two(1, threads));
  const int64_t count = threads / width;
  const Expr block = code.tasks(ceil_div(rows, count));
  const Teams teams(code, gpu, code.threads(count * width), count, width, is_contiguous);
  // A team past the last row must still meet the others at each barrier.
  const Expr row = block * count + teams.team;
  const Exprs point =
      across.locate(vector_start(code, min(row, rows - 1), across.extents()), Exprs(stage.domain.size(), 0));
  Rows(lowering, stage, along, team_loop(code, teams, width, along.extents(), lanes, row < rows))
      .emit(point, {}, {});
}

}  // namespace ingot::gpu
