#include "compiler/frontends/kernel_file/schedule/layout.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot::directives {
namespace {

class Planner {
 public:
  Planner(const Stages& stages, TensorId root, NameSupply& names)
      : stages_(stages), root_(root), names_(names) {}

  Layout plan() {
    const Stage& root = stages_[root_];
    const Shape& shape = root.line.type.shape;
    add_member(root_, {Exprs(shape.size(), 0), shape}, {});
    layout_.task = bind(Loop::Kind::tasks, "task");
    layout_.thread = bind(Loop::Kind::threads, "thread");
    layout_.of_threads.push_back(layout_.thread);
    for (const Rider& rider : root.riders) add_ride(rider);
    // A tensor's region follows from those of its readers.
    for (const TensorId id : std::views::reverse(stages_.order)) {
      if (id == root_ || stages_.root_of(id) != root_) continue;
      const Exprs fixed = fixed_at(*stages_[id].placement);
      add_member(id, region_of(reads_in_kernel(id), stages_[id].line.type.shape, fixed), fixed);
    }
    return std::move(layout_);
  }

 private:
  /// The root's loops must reach every element of a rider, even where the root itself has none.
  [[nodiscard]] Shape extents_for_riders(const Stage& stage) const {
    Shape least(stage.riders.empty() ? 0 : stage.counters().size(), 0);
    for (const Rider& rider : stage.riders) {
      for (size_t own = 0; own < least.size(); ++own) {
        const size_t axis = std::ranges::find(rider.follows, std::optional(own)) - rider.follows.begin();
        const Expr needed = axis < rider.follows.size() ? stages_[rider.tensor].line.type.shape[axis] : 1;
        least[own] = least[own] == 0 ? needed : max(least[own], needed);
      }
    }
    return least;
  }

  void add_member(TensorId id, const Region& region, const Exprs& fixed) {
    const Stage& stage = stages_[id];
    Nest nest = arranged({stage.line.name, stage.counters(), region, extents_for_riders(stage)},
                         stage.directives, names_);
    if (stage.placement && stage.placement->scope == Scope::shared)
      share_among_threads(nest, layout_.thread, names_);
    Rewriter at_point = substituting(stage.counters(), nest.point);
    const Expr term = stage.term.defined() ? at_point(stage.term) : Expr();
    const Expr finish = substituting(stage.line.counters, nest.point)(stage.finish);
    layout_.members[id] = {region, std::move(nest), term, finish, fixed};
  }

  /// One counter that stands for all the root's loops of this kind.
  Expr bind(Loop::Kind kind, const std::string& name) {
    constexpr int64_t most_threads = 1024;
    std::vector<Loop> loops = layout_.members.at(root_).nest.loops;
    std::erase_if(loops, [&](const Loop& loop) { return loop.kind != kind; });
    Shape extents;
    for (const Loop& loop : loops) {
      extents.push_back(loop.extent());
      if (kind != Loop::Kind::threads) continue;
      if (element_count(extents).as_integer().value_or(INT64_MAX) > most_threads) {
        loop.name.fail(
            fmt::format("a block takes a constant number of threads, at most {}, not {}; split the loop",
                        most_threads, to_text(element_count(extents))));
      }
      layout_.of_threads.push_back(loop.counter);
    }
    const Expr all = counter(names_.fresh(name), element_count(extents));
    const Exprs values = unflatten(all, extents);
    for (size_t i = 0; i < loops.size(); ++i)
      layout_.bindings.push_back(
          {Stmt::Kind::let, loops[i].counter, values[i], {}, {}, loops[i].name.position});
    return all;
  }

  void add_ride(const Rider& rider) {
    const TensorLine& line = stages_[rider.tensor].line;
    const Nest& host = layout_.members.at(root_).nest;
    Ride ride{rider.tensor, rider.depth};
    Nest& nest = ride.nest;
    for (size_t axis = 0; axis < rider.follows.size(); ++axis) {
      const Expr size = line.type.shape[axis];
      if (!rider.follows[axis])
        nest.loops.push_back(
            {line.name, counter(names_.fresh(line.name.text + "." + line.counters[axis]->name), size)});
      nest.point.push_back(rider.follows[axis] ? host.point[*rider.follows[axis]]
                                               : nest.loops.back().counter);
      nest.guards.push_back({nest.point.back() < size});
    }
    Exprs in_first_round;
    for (size_t depth = 0; depth < host.loops.size(); ++depth) {
      const Loop& loop = host.loops[depth];
      const bool is_outside = depth < rider.depth || loop.is_bound();
      if (std::ranges::none_of(nest.point, [&](Expr index) { return depends_on(index, loop.counter); })) {
        ride.zeros.push_back(loop.counter);
        if (is_outside) in_first_round.push_back(eq(loop.counter, 0));
      } else if (!is_outside) {
        nest.loops.push_back(loop);
      }
    }
    Rewriter zeroed = zeroing(ride.zeros);
    for (const Expr holds : in_first_round) nest.guards.push_back({holds});
    for (const Guard& guard : host.guards) {
      if (guard.is_of_split) nest.guards.push_back({zeroed(guard.holds)});
    }
    for (size_t own = 0; own < host.point.size(); ++own) {
      if (std::ranges::count(rider.follows, std::optional(own)) == 0)
        nest.guards.push_back({eq(zeroed(host.point[own]), 0)});
    }
    ride.element = substituting(line.counters, nest.point)(rider.element);
    layout_.rides.push_back(std::move(ride));
  }

  /// Shared memory serves all threads at once, and any other only one.
  [[nodiscard]] Exprs fixed_at(const Placement& placement) const {
    const Member& host = layout_.members.at(placement.host);
    Exprs fixed = concatenated(host.fixed, layout_.of_threads);
    for (size_t depth = 0; depth < host.nest.loops.size(); ++depth) {
      const Loop& loop = host.nest.loops[depth];
      if (depth < placement.depth || loop.is_bound()) fixed.push_back(loop.counter);
    }
    if (placement.scope == Scope::shared)
      std::erase_if(fixed, [&](Expr each) { return std::ranges::count(layout_.of_threads, each) > 0; });
    return fixed;
  }

  [[nodiscard]] std::vector<Read> reads_in_kernel(TensorId id) const {
    std::vector<Read> reads;
    const auto add = [&](Expr expr, const Exprs& zeros) {
      for (const Exprs& indices : reads_of(id, {expr})) reads.push_back({indices, zeros});
    };
    for (const auto& [reader, member] : layout_.members) {
      if (member.term.defined()) add(member.term, {});
      add(member.finish, {});
    }
    for (const Ride& ride : layout_.rides) add(ride.element, ride.zeros);
    // The simplifier may have found that no read happens at any of the loops' points.
    if (reads.empty()) reads.push_back({Exprs(stages_[id].line.counters.size(), 0)});
    return reads;
  }

  const Stages& stages_;
  TensorId root_;
  NameSupply& names_;
  Layout layout_;
};

}  // namespace

Layout laid_out(const Stages& stages, TensorId root, NameSupply& names) {
  const auto avoid = [&](Expr named) { names.avoid(named->name); };
  for (const Stage& stage : stages.all) {
    names.avoid(stage.line.name.text);
    Exprs used = concatenated(stage.line.type.shape, stage.line.counters);
    if (stage.line.element.defined()) used.push_back(stage.line.element);
    for (const Expr expr : used) {
      for_each(Op::size, expr, avoid);
      for_each(Op::counter, expr, avoid);
    }
  }
  return Planner(stages, root, names).plan();
}

}  // namespace ingot::directives
