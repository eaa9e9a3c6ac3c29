#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/schedule/generic/generic.hpp"
#include "compiler/schedule/generic/parallel_loops.hpp"
#include "compiler/schedule/generic/rows.hpp"
#include "compiler/schedule/generic/tiled_map.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

/// For one point of the domain.
Expr operations_of(const Stage& stage) {
  Expr operations = 2;
  for (const Member& member : stage.members) {
    const Node& node = *member.node;
    const Expr repeats = node.is<primitive::Reduce>() ? 1 : reduction_length(node.definition);
    operations = operations + repeats * (operation_count(node.definition) + std::ssize(node.inputs));
  }
  return operations;
}

/// A sum is a chain of dependent steps, and wider vectors give the core more to overlap.
int lanes_for_sums(Lowering& lowering) {
  if (is_scalar(lowering.target) || lowering.target.prefers_size) return lowering.target.lanes;
  return lowering.target.lanes * static_cast<int>(lowering.choices.number("vectors", 2, {1, 4}));
}

void emit_map(Lowering& lowering, const Stage& stage) {
  const int lanes = stage.root().definition->contains(Op::reduce) ? lanes_for_sums(lowering)
                                                                  : lanes_for_map(lowering, stage);
  Walk walk(lowering, stage, false);
  walk.split_for_vectors(lowering, stage, lanes);
  const Exprs origin(stage.domain.size(), 0);
  parallel_loops(lowering, walk.extents(), operations_of(stage), lanes, [&](const Exprs& indices) {
    Point point(lowering, stage, walk.locate(indices, origin));
    for (const Member& member : stage.members) point.compute(member);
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

void emit_rows(Lowering& lowering, const Stage& stage) {
  constexpr int64_t cycles_to_combine_lanes = 20;
  Walk across(lowering, stage, false);
  Walk along(lowering, stage, true);
  const bool is_along = reduces_innermost(lowering, stage, along, across);
  (is_along ? along : across).split_for_vectors(lowering, stage, 2 * lowering.target.lanes);
  const int lanes = is_along ? lanes_along(lowering, along.extents().back()) : 1;
  const Rows rows(lowering, stage, along, one_thread_loop(lowering.code, along.extents(), lanes));
  const Expr operations = operations_of(stage) * element_count(along.extents()) +
                          (is_along ? cycles_to_combine_lanes * operations_per_cycle(lowering.target) : 1);
  const Exprs origin(stage.domain.size(), 0);
  parallel_loops(lowering, across.extents(), operations, is_along ? 1 : lanes_for_sums(lowering),
                 [&](const Exprs& indices) { rows.emit(across.locate(indices, origin), {}, {}); });
}

/// The free size that the stage's vectors run along, if another axis could take its place where it is 1.
std::optional<Expr> size_under_vectors(const Lowering& lowering, const Stage& stage) {
  const auto innermost = innermost_axis(stage.domain, stage.layout);
  if (!innermost) return std::nullopt;
  const Expr size = stage.domain[*innermost];
  const auto is_other = [&](Expr extent) { return extent != size && extent != 1; };
  if (!size.is(Op::size) || std::ranges::count(permuted(stage.domain, stage.reduced), size) > 0 ||
      std::ranges::none_of(stage.domain, is_other) || Walk(lowering, stage, false).extents().back() != size)
    return std::nullopt;
  return size;
}

}  // namespace

void emit_loop_nest(Lowering& lowering, const Stage& stage) {
  const auto emit = stage.reduced.empty() ? emit_map : emit_rows;
  const std::optional<Expr> size = size_under_vectors(lowering, stage);
  if (!size || is_scalar(lowering.target) || lowering.target.prefers_size) return emit(lowering, stage);
  Stage thin = stage;  // an axis that it does not walk stays at 0
  std::erase_if(thin.layout, [&](int64_t axis) { return stage.domain[axis] == *size; });
  lowering.code.branch(eq(*size, 1), [&] { emit(lowering, thin); }, [&] { emit(lowering, stage); });
}

}  // namespace ingot
