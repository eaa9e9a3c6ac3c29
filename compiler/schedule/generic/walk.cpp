#include "compiler/schedule/generic/walk.hpp"

#include <algorithm>

#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

/// Whether one counter can stand for all of `axes` without having to be taken apart again.
bool run_as_one(const Exprs& expressions, const Shape& domain, const std::vector<int64_t>& axes) {
  const Shape extents = permuted(domain, axes);
  const Expr joint = counter("joint", element_count(extents));
  Rewriter rewrite = substituting(permuted(axis_counters(domain), axes), unflatten(joint, extents));
  bool is_taken_apart = false;
  for (const Expr expr : rewrite(expressions)) {
    for (const Op op : {Op::div, Op::mod}) {
      for_each(op, expr, [&](Expr part) {
        is_taken_apart = is_taken_apart || (part.dtype() == DType::index && depends_on(part, joint));
      });
    }
  }
  return !is_taken_apart;
}

}  // namespace

Exprs trial_expressions(const Lowering& real, const Stage& stage) {
  Lowering trial(real.graph, real.fusion, real.target);
  Point point(trial, stage, axis_counters(stage.domain));
  for (const Member& member : stage.members) {
    if (member.node->is<primitive::Reduce>()) {
      point.provide(member, trial.read({member.node->inputs[0], member.position}, point.known()));
    } else {
      point.compute(member);
    }
  }
  Exprs expressions;
  rewritten(trial.code.finish(""), [&](Expr expr) { return expressions.emplace_back(expr); });
  return expressions;
}

Walk::Walk(const Lowering& lowering, const Stage& stage, bool is_over_reduced) : domain_(stage.domain) {
  std::vector<int64_t> axes = stage.layout;
  std::erase_if(axes, [&](int64_t axis) {
    return domain_[axis] == 1 || (std::ranges::count(stage.reduced, axis) > 0) != is_over_reduced;
  });
  const Exprs expressions = axes.size() > 1 ? trial_expressions(lowering, stage) : Exprs();
  for (const int64_t axis : axes) {
    if (!loops_.empty() && run_as_one(expressions, domain_, {loops_.back().back(), axis})) {
      loops_.back().push_back(axis);
    } else {
      loops_.push_back({axis});
    }
  }
  if (loops_.empty()) loops_.emplace_back();
  for (const auto& loop : loops_) extents_.push_back(element_count(permuted(domain_, loop)));
}

void Walk::split_for_vectors(const Lowering& lowering, const Stage& stage, int lanes) {
  if (loops_.back().size() != 1) return;
  const Expr whole = extents_.back();
  const Expr index = axis_counters(domain_)[loops_.back().front()];
  Exprs runs;
  for (const Expr expr : trial_expressions(lowering, stage)) {
    for (const Op op : {Op::div, Op::mod}) {
      for_each(op, expr, [&](Expr part) {
        const Expr run = part[1];
        if (part[0] == index && is_size_formula(run) && whole % run == 0 && run % lanes != 0 &&
            2 * estimate(run) >= lowering.target.lanes)
          runs.push_back(run);
      });
    }
  }
  if (runs.empty()) return;
  const Expr run = std::ranges::min(runs, {}, estimate);
  extents_.back() = whole / run;
  extents_.push_back(run);
}

// Unlike a nest's `fuse`, this takes the final index apart. The simplifier can then put the parts together
// again in each access, which it often cannot if they were divided first and substituted later.
Exprs Walk::locate(const Exprs& loop_indices, Exprs point) const {
  for (size_t loop = 0; loop < loops_.size(); ++loop) {
    const bool is_split = loop + 1 == loops_.size() && extents_.size() > loops_.size();
    const Expr index =
        is_split ? loop_indices[loop] * extents_.back() + loop_indices.back() : loop_indices[loop];
    const Exprs indices = unflatten(index, permuted(domain_, loops_[loop]));
    for (size_t i = 0; i < indices.size(); ++i) point[loops_[loop][i]] = indices[i];
  }
  return point;
}

}  // namespace ingot
