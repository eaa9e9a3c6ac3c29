#include <algorithm>

#include "compiler/ir/nest/emit.hpp"
#include "compiler/schedule/generic/generic.hpp"
#include "compiler/schedule/generic/rows.hpp"
#include "compiler/schedule/generic/tiled_map.hpp"
#include "compiler/target/cost_model.hpp"

namespace ingot {
namespace {

/// Cycles for one point of the domain, on whole vectors.
double cycles_per_point(const Lowering& lowering, const Stage& stage) {
  double operations = 2;
  for (const Member& member : stage.members) {
    const Node& node = *member.node;
    const double repeats =
        node.is<primitive::Reduce>() ? 1 : static_cast<double>(estimate(reduction_length(node.definition)));
    operations += repeats * static_cast<double>(operation_count(node.definition) + std::ssize(node.inputs));
  }
  return operations / 2 / lowering.target.lanes;
}

/// Visits every index below `extents`. A task takes several runs of the innermost loop, or a part of one.
void parallel_loops(Lowering& lowering, const Shape& extents, double cycles_per_visit, int lanes,
                    const std::function<void(const Exprs&)>& visit) {
  Code& code = lowering.code;
  const Shape outer = part_of(extents, 0, extents.size() - 1);
  const Expr runs = element_count(outer);
  const Expr length = extents.back();
  int64_t visits_per_task = 0;
  if (const auto visits = (runs * length).as_integer()) {
    const int64_t tasks =
        lowering.choices.count("tasks", useful_tasks(static_cast<double>(*visits) * cycles_per_visit),
                               std::min(*visits / lanes, most_tasks), {1, 2, 4, 8, 16, 32, 64});
    visits_per_task = ceil_div(std::max<int64_t>(*visits, 1), tasks);
  } else {
    const int64_t cycles_per_task = lowering.choices.number("task_cycles", 10000, {2500, 40000, 160000});
    visits_per_task = 1 + static_cast<int64_t>(static_cast<double>(cycles_per_task) / cycles_per_visit);
  }

  using nest::Tail;
  nest::LoopNest nest;
  const nest::Loop run = nest.add({"run"}, runs);
  const nest::Loop along = nest.add({"along"}, length);
  const auto [group, i] =
      nest.split(run, max(visits_per_task / max(length, 1), 1), {"group"}, {"i"}, Tail::shorten);
  const auto [chunk, j] =
      nest.split(along, round_up(visits_per_task, int64_t{lanes}), {"chunk"}, {"j"}, Tail::shorten);
  nest.reorder({group, chunk, i, j});
  nest.parallel(group);
  nest.parallel(chunk);
  nest.vectorize(j, lanes);
  emit_outer(code, nest, 1, [&](const nest::LoopNest& rest) {
    const Exprs indices = unflatten(code.let_index("run", rest.point[0], runs), outer);
    emit(code, rest, [&](const Exprs& point) { visit(concatenated(indices, {point[1]})); });
  });
}

/// Whether vectors should run along the rows rather than across them.
bool reduces_innermost(const Lowering& lowering, const Stage& stage, const Walk& along, const Walk& across) {
  const auto innermost = innermost_axis(stage.domain, stage.layout);
  const int64_t half_vector = lowering.target.lanes / 2;
  if (std::ranges::count(stage.reduced, *innermost) == 0) {
    return across.extents().back()->bounds.high < half_vector;
  }
  return estimate(along.extents().back()) >= half_vector || estimate(across.extents().back()) < half_vector;
}

}  // namespace

void emit_loop_nest(Lowering& lowering, const Stage& stage) {
  const Target& target = lowering.target;
  const Walk across(lowering, stage, false);
  const Exprs origin(stage.domain.size(), 0);
  const double cycles = cycles_per_point(lowering, stage);
  if (stage.reduced.empty()) {
    // A sum in each element is a chain of dependent steps, and wider vectors give the core more to overlap.
    const int lanes = stage.root().definition->contains(Op::reduce)
                          ? target.lanes * static_cast<int>(lowering.choices.number("vectors", 2, {1, 4}))
                          : lanes_for_map(lowering, stage);
    parallel_loops(lowering, across.extents(), cycles, lanes, [&](const Exprs& indices) {
      Point point(lowering, stage, across.locate(indices, origin));
      for (const Member& member : stage.members) point.compute(member);
    });
    return;
  }

  const Walk along(lowering, stage, true);
  const bool is_along = reduces_innermost(lowering, stage, along, across);
  const int lanes = is_along ? lanes_along(lowering, along.extents().back()) : 1;
  const Rows rows(lowering, stage, along, one_thread_loop(lowering.code, along.extents(), lanes));
  const double row_cycles = 20 + cycles * static_cast<double>(estimate(element_count(along.extents())));
  const int lanes_across =
      is_along ? 1 : target.lanes * static_cast<int>(lowering.choices.number("vectors", 2, {1, 4}));
  parallel_loops(lowering, across.extents(), row_cycles, lanes_across,
                 [&](const Exprs& indices) { rows.emit(across.locate(indices, origin), {}, {}); });
}

}  // namespace ingot
