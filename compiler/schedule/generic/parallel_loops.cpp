#include "compiler/schedule/generic/parallel_loops.hpp"

#include <algorithm>
#include <cstdint>

#include "compiler/ir/nest/emit.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

constexpr int64_t shortest_task_cycles = 4000;

/// For as much work as so many of the shortest tasks. Waking other threads pays from three of those on. Tasks
/// are short while they are few, and then up to four times as long.
Expr task_count(Expr shortest_tasks) {
  constexpr int64_t few_pairs = 32;
  const Expr pairs = max(min((shortest_tasks + 1) / 3, few_pairs), shortest_tasks / 8);
  return select(shortest_tasks < 3, 1, 2 * max(pairs, 1));
}

struct TaskPlan {
  Expr tasks;             ///< that are wanted
  bool cuts_runs = true;  ///< if they are too few. Otherwise a run's length stays a constant in the code.
};

TaskPlan plan_tasks(Lowering& lowering, Expr runs, Expr length, Expr operations, int lanes) {
  if (is_scalar(lowering.target)) return {1, false};
  Choices& choices = lowering.choices;
  const auto visits = (runs * length).as_integer();
  const int64_t cycles =
      visits ? shortest_task_cycles
             : choices.number("task_cycles", shortest_task_cycles, {2500, 10000, 40000, 160000});
  const Expr fewest_visits = max(cycles * operations_per_cycle(lowering.target) / operations, 1);
  // A short vector takes as long as a whole one.
  const Expr tasks =
      task_count(runs * round_up(length, std::min(lanes, lowering.target.lanes)) / fewest_visits);
  if (!visits) return {tasks, (length <= fewest_visits) != true};
  const int64_t usual = tasks.as_integer().value_or(0);  // 0 stands for a formula
  const int64_t tuned = choices.count("tasks", usual, *visits / lanes, {1, 2, 4, 8, 16, 32, 64});
  return {tuned == usual ? tasks : tuned, length->bounds.high > lanes};
}

}  // namespace

void parallel_loops(Lowering& lowering, const Shape& extents, Expr operations, int lanes,
                    const std::function<void(const Exprs&)>& visit) {
  Code& code = lowering.code;
  const Shape outer = part_of(extents, 0, extents.size() - 1);
  const Expr runs = element_count(outer);
  const Expr length = extents.back();
  const auto [tasks, cuts_runs] = plan_tasks(lowering, runs, length, operations, lanes);
  const Expr group_size = runs == 1 ? 1 : max(ceil_div(runs, tasks), 1);
  const Expr chunks = cuts_runs ? max(ceil_div(tasks, max(runs, 1)), 1) : 1;
  const Expr chunk_vectors = max(ceil_div(ceil_div(length, lanes), chunks), 1);

  using nest::Tail;
  nest::LoopNest nest;
  const nest::Loop run = nest.add({"run"}, runs);
  const nest::Loop along = nest.add({"along"}, length);
  const auto [group, i] = nest.split(run, group_size, {"group"}, {"i"}, Tail::shorten);
  const auto [chunk, j] = nest.split(along, chunk_vectors * lanes, {"chunk"}, {"j"}, Tail::shorten);
  nest.reorder({group, chunk, i, j});
  nest.parallel(group);
  nest.parallel(chunk);
  nest.vectorize(j, lanes);
  emit_outer(code, nest, 1, [&](const nest::LoopNest& rest) {
    const Exprs indices = unflatten(code.let_index("run", rest.point[0], runs), outer);
    emit(code, rest, [&](const Exprs& point) { visit(concatenated(indices, {point[1]})); });
  });
}

}  // namespace ingot
