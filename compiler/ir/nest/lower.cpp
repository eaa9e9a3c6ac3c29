#include "compiler/ir/nest/lower.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/nest/realize.hpp"
#include "compiler/ir/nest/statements.hpp"
#include "compiler/support/text.hpp"

namespace ingot::nest {
namespace {

using LoopSpan = std::span<const Loop>;
using Guards = std::vector<Guard>;

/// Where a region's elements are kept.
struct Storage {
  Buffer buffer;
  Region region;
  Expr start = 0;

  Expr operator()(Exprs indices) const {
    for (size_t axis = 0; axis < indices.size(); ++axis) indices[axis] = indices[axis] - region.begin[axis];
    return buffer[start + flatten(indices, region.extents)];
  }
};

/// Gives the position to the statements that have none yet.
Block located(Block block, Position position) {
  for (Stmt& stmt : block) {
    if (stmt.position.line != 0) continue;
    stmt.position = position;
    stmt.body = located(std::move(stmt.body), position);
    stmt.otherwise = located(std::move(stmt.otherwise), position);
  }
  return block;
}

/// Takes out the guards that need none of the `inner` loops.
Exprs take_decided(Guards& guards, LoopSpan inner) {
  Exprs decided;
  std::erase_if(guards, [&](const Guard& guard) {
    const bool waits = std::ranges::any_of(
        inner, [&](const Loop& loop) { return !loop.is_bound() && depends_on(guard.holds, loop.counter); });
    if (!waits) decided.push_back(guard.holds);
    return !waits;
  });
  return decided;
}

class Writer {
 public:
  Writer(const Pipeline& pipeline, FuncId root, const std::function<Position(Origin)>& locate)
      : pipeline_(pipeline), root_(root), locate_(locate), nests_(realize(pipeline, root)) {}

  ScheduledKernel write() {
    add_arguments();
    for (const auto& [id, realized] : nests_.funcs) {
      if (id == root_) continue;
      const Func& func = pipeline_[id];
      readable_[id] = allocate(func.name + ".tile", func.dtype, realized.region, func.placement->scope,
                               func.placement->origin);
    }
    Kernel& kernel = result_.kernel;
    declare_bound(Loop::Kind::tasks, nests_.task);
    declare_bound(Loop::Kind::threads, nests_.thread);
    append(kernel.body, computed(root_));
    kernel.task = nests_.task;
    const bool has_shared = std::ranges::count(kernel.buffers, Scope::shared, &Buffer::scope) > 0;
    if (nests_.of_threads.size() > 1 || has_shared) kernel.thread = nests_.thread;
    return std::move(result_);
  }

 private:
  /// Writes what is inside all loops, given the guards that are still to be tested.
  using Core = std::function<Block(const Guards&)>;

  void declare_bound(Loop::Kind kind, Expr all) {
    const Loops loops = nests_.funcs.at(root_).nest.all(kind);
    const Exprs values = unflatten(all, extents_of(loops));
    for (size_t i = 0; i < loops.size(); ++i)
      result_.kernel.body.push_back(
          {Stmt::Kind::let, loops[i].counter, values[i], {}, {}, locate_(loops[i].origin)});
  }

  void add_arguments() {
    const auto add = [&](FuncId id, Scope scope) {
      const Func& func = pipeline_[id];
      // A consumer may also be an input, computed apart for a tensor that comes before it.
      const Buffer buffer{readable_.contains(id) ? nests_.names->fresh(func.name) : func.name, func.dtype,
                          element_count(func.shape), scope, locate_(func.origin)};
      (scope == Scope::input ? result_.inputs : result_.outputs).push_back(id);
      (scope == Scope::input ? readable_ : outputs_)[id] = {result_.kernel.buffers.emplace_back(buffer),
                                                            whole(func.shape)};
    };
    Exprs exprs;
    for (const auto& [id, realized] : nests_.funcs) exprs = concatenated(exprs, pipeline_[id].parts());
    for (const auto& [id, realized] : nests_.consumers) exprs.push_back(realized.finish);
    for (const FuncId id : funcs_in(exprs)) {
      if (!nests_.funcs.contains(id)) add(id, Scope::input);
    }
    add(root_, Scope::output);
    for (const auto& [id, realized] : nests_.consumers) add(id, Scope::output);
  }

  /// With no scope given, it is local if it is small. In global memory each thread has a part of its own.
  Storage allocate(const std::string& hint, DType dtype, const Region& region, std::optional<Scope> scope,
                   Origin origin) {
    constexpr int64_t most_local_elements = 4096;
    const Expr count = element_count(region.extents);
    if (!scope)
      scope = count.as_integer().value_or(INT64_MAX) <= most_local_elements ? Scope::local : Scope::output;
    if (scope != Scope::output && !count.is(Op::constant)) {
      throw ScheduleError(
          origin,
          fmt::format("the part that is read inside this loop is [{}], but local and shared memory need "
                      "constant extents; split a loop, or keep it in global memory",
                      join(region.extents, ", ", [](Expr extent) { return to_text(extent); })));
    }
    Storage storage{{nests_.names->fresh(hint), dtype, count, *scope, locate_(origin)}, region};
    if (scope == Scope::output) {
      const Expr threads = nests_.thread[0];
      storage.buffer.extent = count * nests_.task[0] * threads;
      storage.start = count * (nests_.task * threads + (threads == 1 ? 0 : nests_.thread));
    }
    result_.kernel.buffers.push_back(storage.buffer);
    return storage;
  }

  Core storing(FuncId id, Expr place, Expr value, const Exprs& zeros = {}) {
    const Func& func = pipeline_[id];
    const Position position = locate_(func.placement ? func.placement->origin : func.origin);
    Rewriter as_loads = replacing(
        Op::element, [&](Expr read) { return readable_.at(read->payload.integer)(read->operands); });
    const Expr loaded = zeroing(zeros)(as_loads(value));
    return [this, place, position, loaded](Guards open) {
      return guarded(take_decided(open, {}), located(stored(place, loaded, *nests_.names), position));
    };
  }

  [[nodiscard]] bool has_attached_from(Placement level) const {
    return std::ranges::any_of(pipeline_.funcs(), [&](const Func& func) {
      return func.placement && func.placement->parent == level.parent && func.placement->depth >= level.depth;
    });
  }

  Block nested(LoopSpan loops, const Guards& guards, const Core& core) {
    return nested(loops, loops.size(), guards, std::nullopt, core);
  }

  /// The first `count` of `loops` around `core`. A guard is tested as soon as it can be, but never around
  /// what is attached to a loop: that may hold barriers, and a consumer has elements where the root has none.
  Block nested(LoopSpan loops, size_t count, Guards guards, std::optional<Placement> level,
               const Core& core) {
    if (count == 0) return core(guards);
    const Loop& loop = loops.front();
    if (level) ++level->depth;
    const bool has_attached = level && has_attached_from(*level);
    const Exprs outside = has_attached ? Exprs() : take_decided(guards, loops);
    const Exprs inside = has_attached ? Exprs() : take_decided(guards, loops.subspan(1));
    const auto rest = [&] { return nested(loops.subspan(1), count - 1, guards, level, core); };
    const Block body = has_attached ? with_attached(*level, rest) : rest();
    const auto sets_extent = [&](Expr each) { return depends_on(loop.extent(), each); };
    if (has_barrier(body) && std::ranges::any_of(nests_.of_threads, sets_extent))
      throw ScheduleError(
          loop.origin,
          "this loop's extent differs from thread to thread, so they cannot fill shared memory in it");
    return guarded(outside, located(looped(loop, inside, body), locate_(loop.origin)));
  }

  /// One tensor's nest. A reduction sums into a tile with an element for each round of the other loops inside
  /// it:
  ///
  ///   outer loops { inner axes { clear }  reduction and inner axes { add }  inner axes { finish } }
  Block computed(FuncId id) {
    const Func& func = pipeline_[id];
    const Realization& realized = nests_.funcs.at(id);
    const LoopSpan loops = realized.nest.loops;
    const Expr place =
        (id == root_ ? outputs_ : readable_).at(id)(part_of(realized.nest.point, 0, func.axes.size()));
    Guards of_axes = realized.nest.guards;
    std::erase_if(of_axes, [](const Guard& guard) { return guard.is_of_reduction; });
    const size_t depth = realized.nest.depth_of_reduction();
    const Core reduction = [&](const Guards& open) { return reduced(id, place, open); };
    const Core core = depth == loops.size() ? storing(id, place, realized.finish) : reduction;
    return with_attached({id, 0}, [&] { return nested(loops, depth, of_axes, Placement{id, 0}, core); });
  }

  Block reduced(FuncId id, Expr place, const Guards& of_axes) {
    const Func& func = pipeline_[id];
    const Realization& realized = nests_.funcs.at(id);
    const size_t depth = realized.nest.depth_of_reduction();
    const LoopSpan loops = LoopSpan(realized.nest.loops).subspan(depth);

    // Each lane of a vectorized reduction keeps a total of its own.
    Loops tile;
    Shape extents;
    for (const Loop& loop : loops) {
      if (loop.is_bound() || (loop.is_reduction && loop.kind != Loop::Kind::vectorized)) continue;
      tile.push_back(loop);
      extents.push_back(loop.is_reduction ? std::max<int64_t>(loop.constant_extent(), 1) : loop.extent());
    }
    const DType dtype = func.total.dtype();
    const Expr total =
        allocate(func.name + ".total", dtype, whole(extents), {}, func.origin)(counters_of(tile));
    Block block = nested(tile, {}, storing(id, total, identity_of(func.combiner, dtype)));

    Guards all = of_axes;
    std::ranges::copy_if(realized.nest.guards, std::back_inserter(all), &Guard::is_of_reduction);
    const Expr term = realized.term;
    const bool is_product = func.combiner == Op::add && term.is(Op::mul) && is_float(dtype);
    const Expr next = is_product ? fma(term[0], term[1], total) : make(func.combiner, {total, term});
    append(block, nested(loops, loops.size(), all, Placement{id, depth}, storing(id, total, next)));

    Expr result = total;
    if (!tile.empty() && tile.back().is_reduction) {
      result = reduce_over(func.combiner, tile.back().counter, total);
      tile.pop_back();
    }
    append(block, nested(tile, of_axes, storing(id, place, substitute(realized.finish, func.total, result))));
    return block;
  }

  /// The tensors that are placed at a loop, the consumers that read them, and then `rest`.
  Block with_attached(Placement at, const std::function<Block()>& rest) {
    Block block;
    std::set<FuncId> unsettled;  // in shared memory, with no barrier since
    const auto settle = [&] {
      if (!std::exchange(unsettled, {}).empty()) block.push_back({Stmt::Kind::barrier});
    };
    for (const FuncId id : pipeline_.order()) {
      const Func& func = pipeline_[id];
      if (!func.placement || func.placement->parent != at.parent || func.placement->depth != at.depth)
        continue;
      const auto is_unsettled = [&](FuncId source) { return unsettled.contains(source); };
      if (func.schedule || std::ranges::any_of(funcs_in(func.parts()), is_unsettled)) settle();
      append(block, computed(id));
      // A lone thread has no other to wait for.
      if (func.placement->scope == Scope::shared && nests_.thread[0] != 1) unsettled.insert(id);
    }
    settle();
    const bool shares = has_barrier(block);
    for (const Consumer& consumer : pipeline_[at.parent].consumers) {
      if (consumer.depth != at.depth) continue;
      const Realization& own = nests_.consumers.at(consumer.func);
      const Expr place = outputs_.at(consumer.func)(own.nest.point);
      append(block,
             nested(own.nest.loops, own.nest.guards, storing(consumer.func, place, own.finish, own.zeros)));
    }
    append(block, rest());
    // The next round must not overwrite what a slower thread still reads.
    const LoopSpan outer = LoopSpan(nests_.funcs.at(at.parent).nest.loops).first(at.depth);
    const bool repeats = at.parent != root_ || !std::ranges::all_of(outer, &Loop::is_bound);
    if (shares && repeats) block.push_back({Stmt::Kind::barrier});
    return block;
  }

  const Pipeline& pipeline_;
  FuncId root_;
  const std::function<Position(Origin)>& locate_;
  KernelNests nests_;
  std::map<FuncId, Storage> readable_;
  std::map<FuncId, Storage> outputs_;
  ScheduledKernel result_;
};

}  // namespace

ScheduledKernel lower(const Pipeline& pipeline, FuncId root, const std::function<Position(Origin)>& locate) {
  return Writer(pipeline, root, locate).write();
}

}  // namespace ingot::nest
