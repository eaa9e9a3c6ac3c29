#include "compiler/schedule/generic/split_axes.hpp"

#include <algorithm>
#include <optional>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/generic/walk.hpp"

namespace ingot {
namespace {

Exprs distinct(const std::vector<Op>& ops, const Exprs& exprs) {
  Exprs found;
  for (const Expr expr : exprs) {
    for (const Op op : ops) {
      for_each(op, expr, [&](Expr part) {
        if (std::ranges::count(found, part) == 0) found.push_back(part);
      });
    }
  }
  return found;
}

Exprs divisions_in(const Exprs& places) {
  Exprs divisions = distinct({Op::div, Op::mod}, places);
  std::erase_if(divisions, [](Expr part) { return part.dtype() != DType::index || is_size_formula(part); });
  return divisions;
}

bool divides(Expr part, Expr whole) {
  return is_size_formula(part) && part->bounds.low >= 0 && part != 0 && whole / part * part == whole;
}

/// After how many steps of `counter` the quotient of `division` rises by one, if the axis is made of such
/// runs.
std::optional<Expr> period_of(Expr division, Expr counter) {
  const auto dividend = affine_in(division[0], counter);
  if (!dividend || !divides(dividend->stride, division[1])) return std::nullopt;
  const Expr period = division[1] / dividend->stride;
  if (period == 1 || period == counter[0] || !divides(period, counter[0])) return std::nullopt;
  return period;
}

/// Does nothing, and gives false, unless that saves divisions.
bool try_split(Stage& stage, Exprs& places, int64_t axis, Expr period) {
  Shape domain = stage.domain;
  domain[axis] = domain[axis] / period;
  domain.insert(domain.begin() + axis + 1, period);
  Exprs indices = axis_counters(domain);
  indices[axis] = indices[axis] * period + indices[axis + 1];
  indices.erase(indices.begin() + axis + 1);
  Rewriter split = substituting(axis_counters(stage.domain), indices);
  if (divisions_in(split(places)).size() >= divisions_in(places).size()) return false;

  places = split(places);
  std::erase_if(places, [](Expr place) { return !place.is(Op::load); });
  stage.domain = std::move(domain);
  for (int64_t& other : stage.layout) other += other > axis ? 1 : 0;
  stage.layout.insert(std::ranges::find(stage.layout, axis) + 1, axis + 1);
  for (Member& member : stage.members)
    member = {member.node, split(member.position), split(member.condition)};
  return true;
}

bool split_one(Stage& stage, Exprs& places) {
  const Exprs counters = axis_counters(stage.domain);
  for (const Expr division : divisions_in(places)) {
    for (int64_t axis = 0; axis < std::ssize(counters); ++axis) {
      const auto period = counters[axis] == 0 ? std::nullopt : period_of(division, counters[axis]);
      if (period && try_split(stage, places, axis, *period)) return true;
    }
  }
  return false;
}

}  // namespace

Exprs places_of(const Lowering& lowering, const Stage& stage) {
  return distinct({Op::load}, trial_expressions(lowering, stage));
}

Stage with_split_axes(Stage stage, Exprs& places) {
  while (split_one(stage, places)) continue;
  return stage;
}

}  // namespace ingot
