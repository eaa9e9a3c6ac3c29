#include "compiler/ir/nest/realize.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "compiler/ir/expr/print.hpp"

namespace ingot::nest {
namespace {

void check_block_size(const Loops& threads) {
  constexpr int64_t most_threads = 1024;
  Expr count = 1;
  for (const Loop& loop : threads) {
    count = count * loop.extent();
    if (count.as_integer().value_or(INT64_MAX) <= most_threads) continue;
    throw ScheduleError(
        loop.origin,
        fmt::format("a block takes a constant number of threads, at most {}, not {}; split the loop",
                    most_threads, to_text(count)));
  }
}

class Realizer {
 public:
  Realizer(const Pipeline& pipeline, FuncId root)
      : pipeline_(pipeline), root_(root), nests_{pipeline.names()} {}

  KernelNests run() {
    const Func& root = pipeline_[root_];
    add_func(root_, whole(root.shape), {});
    const LoopNest& nest = nests_.funcs.at(root_).nest;
    const Loops threads = nest.all(Loop::Kind::threads);
    check_block_size(threads);
    nests_.task =
        counter(nests_.names->fresh("task"), element_count(extents_of(nest.all(Loop::Kind::tasks))));
    nests_.thread = counter(nests_.names->fresh("thread"), element_count(extents_of(threads)));
    nests_.of_threads = concatenated(counters_of(threads), {nests_.thread});
    for (const Consumer& consumer : root.consumers) add_consumer(consumer);
    // A tensor's region follows from those of its readers.
    for (const FuncId id : std::views::reverse(pipeline_.order())) {
      if (id == root_ || pipeline_.root_of(id) != root_) continue;
      const Exprs fixed = fixed_at(*pipeline_[id].placement);
      add_func(id, region_of(reads_in_kernel(id), pipeline_[id].shape, fixed), fixed);
    }
    return std::move(nests_);
  }

 private:
  /// The root's loops must reach every element of a consumer, even where the root itself has none.
  [[nodiscard]] Shape extents_for_consumers(const Func& func) const {
    Shape least(func.consumers.empty() ? 0 : func.counters().size(), 0);
    for (const Consumer& consumer : func.consumers) {
      for (size_t own = 0; own < least.size(); ++own) {
        const size_t axis =
            std::ranges::find(consumer.follows, std::optional(own)) - consumer.follows.begin();
        const Expr needed = axis < consumer.follows.size() ? pipeline_[consumer.func].shape[axis] : 1;
        least[own] = least[own] == 0 ? needed : max(least[own], needed);
      }
    }
    return least;
  }

  void add_func(FuncId id, const Region& region, const Exprs& fixed) {
    const Func& func = pipeline_[id];
    LoopNest nest = func.nest_over(region, nests_.names, extents_for_consumers(func));
    if (func.placement && func.placement->scope == Scope::shared) nest.share_among(nests_.thread);
    Rewriter at_point = substituting(func.counters(), nest.point);
    const Expr term = func.term.defined() ? at_point(func.term) : Expr();
    const Expr finish = substituting(func.axes, nest.point)(func.finish);
    nests_.funcs[id] = {std::move(nest), finish, {}, term, region, fixed};
  }

  void add_consumer(const Consumer& consumer) {
    const Func& func = pipeline_[consumer.func];
    const LoopNest& parent = nests_.funcs.at(root_).nest;
    LoopNest nest{func.name, nests_.names};
    for (size_t axis = 0; axis < func.axes.size(); ++axis) {
      if (consumer.follows[axis]) {
        nest.point.push_back(parent.point[*consumer.follows[axis]]);
      } else {
        nest.add({func.axes[axis]->name, func.origin}, func.shape[axis]);
      }
      nest.guards.push_back({nest.point.back() < func.shape[axis]});
    }
    Exprs zeros;
    for (size_t depth = 0; depth < parent.loops.size(); ++depth) {
      const Loop& loop = parent.loops[depth];
      const bool is_outside = depth < consumer.depth || loop.is_bound();
      if (std::ranges::none_of(nest.point, [&](Expr index) { return depends_on(index, loop.counter); })) {
        zeros.push_back(loop.counter);
        if (is_outside) nest.guards.push_back({eq(loop.counter, 0)});
      } else if (!is_outside) {
        nest.loops.push_back(loop);
      }
    }
    Rewriter zeroed = zeroing(zeros);
    for (const Guard& guard : parent.guards) {
      if (guard.is_of_split) nest.guards.push_back({zeroed(guard.holds)});
    }
    for (size_t own = 0; own < parent.point.size(); ++own) {
      if (std::ranges::count(consumer.follows, std::optional(own)) == 0)
        nest.guards.push_back({eq(zeroed(parent.point[own]), 0)});
    }
    const Expr element = substituting(func.axes, nest.point)(consumer.element);
    nests_.consumers[consumer.func] = {std::move(nest), element, zeros};
  }

  /// Shared memory serves all threads at once, and any other only one.
  [[nodiscard]] Exprs fixed_at(const Placement& placement) const {
    const Realization& parent = nests_.funcs.at(placement.parent);
    Exprs fixed = concatenated(parent.fixed, nests_.of_threads);
    for (size_t depth = 0; depth < parent.nest.loops.size(); ++depth) {
      const Loop& loop = parent.nest.loops[depth];
      if (depth < placement.depth || loop.is_bound()) fixed.push_back(loop.counter);
    }
    if (placement.scope == Scope::shared)
      std::erase_if(fixed, [&](Expr each) { return std::ranges::count(nests_.of_threads, each) > 0; });
    return fixed;
  }

  [[nodiscard]] std::vector<Read> reads_in_kernel(FuncId id) const {
    std::vector<Read> reads;
    const auto add = [&](Expr expr, const Exprs& zeros) {
      for (const Exprs& indices : reads_of(id, {expr})) reads.push_back({indices, zeros});
    };
    for (const auto& [reader, realized] : nests_.funcs) {
      if (realized.term.defined()) add(realized.term, {});
      add(realized.finish, {});
    }
    for (const auto& [reader, realized] : nests_.consumers) add(realized.finish, realized.zeros);
    // The simplifier may have found that no read happens at any of the loops' points.
    if (reads.empty()) reads.push_back({Exprs(pipeline_[id].axes.size(), 0)});
    return reads;
  }

  const Pipeline& pipeline_;
  FuncId root_;
  KernelNests nests_;
};

}  // namespace

KernelNests realize(const Pipeline& pipeline, FuncId root) { return Realizer(pipeline, root).run(); }

}  // namespace ingot::nest
