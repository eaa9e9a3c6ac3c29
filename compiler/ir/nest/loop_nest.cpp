#include "compiler/ir/nest/loop_nest.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::nest {
namespace {

void check_order(const Loop& outer, const Loop& inner) {
  if (!inner.is_bound() && depends_on(outer.extent(), inner.counter)) {
    const bool is_vector = inner.kind == Loop::Kind::vectorized;
    throw ScheduleError(
        (is_vector ? inner : outer).origin,
        fmt::format("the extent of {} depends on {}, so {}", in_quotes(outer.name), in_quotes(inner.name),
                    is_vector ? "it would differ from lane to lane" : "it must stay inside that loop"));
  }
  if (inner.kind == Loop::Kind::tasks && !outer.is_bound()) {
    throw ScheduleError(inner.origin, "a kernel's tasks are its outermost loops, but this is inside " +
                                          in_quotes(outer.name) + "; reorder them");
  }
}

}  // namespace

std::string NameSupply::fresh(const std::string& hint) {
  std::string name = hint;
  for (size_t number = taken_.size(); !taken_.insert(name).second; ++number)
    name = fmt::format("{}.{}", hint, number);
  return name;
}

int64_t Loop::constant_extent() const {
  if (const auto constant = extent().as_integer()) return *constant;
  throw ScheduleError(origin, "this loop's extent, " + to_text(extent()) +
                                  ", is not a constant; split it, and name the inner loop");
}

Exprs counters_of(const Loops& loops) {
  Exprs counters(loops.size());
  std::ranges::transform(loops, counters.begin(), &Loop::counter);
  return counters;
}

Shape extents_of(const Loops& loops) {
  Shape extents(loops.size());
  std::ranges::transform(loops, extents.begin(), &Loop::extent);
  return extents;
}

Loop LoopNest::add(const Label& label, Expr extent, bool is_reduction) {
  point.push_back(insert(loops.size(), label, extent, is_reduction).counter);
  return loops.back();
}

std::pair<Loop, Loop> LoopNest::split(const Loop& loop, Expr factor, const Label& outer, const Label& inner,
                                      Tail tail) {
  const Loop old = serial(loop);
  const Expr extent = old.extent();
  const Loop blocks = insert(depth_of(old), outer, ceil_div(extent, factor), old.is_reduction);
  const Expr first = blocks.counter * factor;
  const bool is_full = tail == Tail::guard || extent % factor == 0;
  const Expr length = is_full ? factor : blocks.extent() == 1 ? extent : min(factor, extent - first);
  const Loop block = insert(depth_of(old), inner, length, old.is_reduction);
  eliminate({old}, {first + block.counter});
  if (tail == Tail::guard) guards.push_back({first + block.counter < extent, old.is_reduction, true});
  return {blocks, block};
}

Loop LoopNest::fuse(const Loops& parts, const Label& label) {
  size_t depth = parts.empty() ? 0 : loops.size();
  for (const Loop& part : parts) depth = std::min(depth, depth_of(part));
  const bool is_reduction = !parts.empty() && loops[depth].is_reduction;
  Shape extents;
  for (const Loop& part : parts) {
    const Expr extent = serial(part).extent();
    if (part.is_reduction != is_reduction)
      throw ScheduleError(part.origin, "a reduction's loop cannot be fused with an axis");
    if (!is_size_formula(extent))
      throw ScheduleError(part.origin, "a loop whose extent varies cannot be fused");
    extents.push_back(is_reduction ? max(extent, 0) : extent);
  }
  Loop fused = insert(depth, label, element_count(extents), is_reduction);
  eliminate(parts, unflatten(fused.counter, extents));
  return fused;
}

void LoopNest::reorder(const Loops& order) {
  std::set<size_t> depths;
  Loops moved;
  for (const Loop& loop : order) moved.push_back(loops[*depths.insert(depth_of(loop)).first]);
  auto next = moved.begin();
  for (const size_t depth : depths) loops[depth] = *next++;
}

void LoopNest::vectorize(const Loop& loop, int lanes) {
  mark(loop, Loop::Kind::vectorized).lanes = lanes;
  if (all(Loop::Kind::vectorized).size() > 1)
    throw ScheduleError(loop.origin, "another of these loops is vectorized already");
}

void LoopNest::bind(const Loop& loop, Loop::Kind kind) {
  if (mark(loop, kind).is_reduction)
    throw ScheduleError(loop.origin,
                        "this is a reduction's loop: its rounds update one element, so they would race");
}

void LoopNest::finish() {
  // Running a loop's rounds at once is the same as running them innermost.
  const auto vector = std::ranges::find(loops, Loop::Kind::vectorized, &Loop::kind);
  if (vector != loops.end()) std::rotate(vector, vector + 1, loops.end());
  for (size_t outer = 0; outer < loops.size(); ++outer) {
    for (size_t inner = outer + 1; inner < loops.size(); ++inner) check_order(loops[outer], loops[inner]);
  }
}

void LoopNest::share_among(Expr thread) {
  const auto is_kept = [](const Loop& loop) { return loop.is_reduction || loop.kind != Loop::Kind::serial; };
  const Loops shared(loops.begin(), std::ranges::find_if(loops, is_kept));
  const Expr count = element_count(extents_of(shared));
  for (size_t i = 0; i < shared.size(); ++i)
    insert(i, {shared[i].name + ".round", shared[i].origin}, i == 0 ? ceil_div(count, thread[0]) : 1, false);
  const Expr index = shared.empty() ? thread : loops[0].counter * thread[0] + thread;
  eliminate(shared, unflatten(index, extents_of(shared)));
  guards.push_back({index < count, false, true});
}

void LoopNest::eliminate(const Loops& gone, const Exprs& values) {
  Exprs counters;
  for (const Loop& loop : gone) counters.push_back(loops[depth_of(loop)].counter);
  std::erase_if(loops, [&](const Loop& loop) { return std::ranges::count(counters, loop.counter) > 0; });
  Rewriter replace = substituting(counters, values);
  for (Loop& loop : loops) loop.counter = replace(loop.counter);  // its extent may hold them
  for (Guard& guard : guards) guard.holds = replace(guard.holds);
  point = replace(point);
}

Loops LoopNest::all(Loop::Kind kind) const {
  Loops found = loops;
  std::erase_if(found, [&](const Loop& loop) { return loop.kind != kind; });
  return found;
}

size_t LoopNest::depth_of(const Loop& loop) const {
  const auto found =
      std::ranges::find_if(loops, [&](const Loop& own) { return own.counter->name == loop.counter->name; });
  invariant(found != loops.end(), "a loop that was split or fused is gone");
  return found - loops.begin();
}

size_t LoopNest::depth_of_reduction() const {
  return std::ranges::find_if(loops, &Loop::is_reduction) - loops.begin();
}

Loop& LoopNest::serial(const Loop& loop) {
  Loop& own = loops[depth_of(loop)];
  if (own.kind == Loop::Kind::serial) return own;
  throw ScheduleError(own.origin, "this loop is already vectorized, unrolled, parallel or bound");
}

Loop& LoopNest::mark(const Loop& loop, Loop::Kind kind) {
  Loop& own = serial(loop);
  own.kind = kind;
  return own;
}

Loop LoopNest::insert(size_t depth, const Label& label, Expr extent, bool is_reduction) {
  const Loop loop{label, counter(names->fresh(name + "." + label.name), extent), is_reduction};
  return *loops.insert(loops.begin() + static_cast<ptrdiff_t>(depth), loop);
}

}  // namespace ingot::nest
