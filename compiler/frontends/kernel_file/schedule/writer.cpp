#include "compiler/frontends/kernel_file/schedule/writer.hpp"

#include <algorithm>

#include "compiler/frontends/kernel_file/schedule/layout.hpp"
#include "compiler/frontends/kernel_file/schedule/statements.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/barriers.hpp"
#include "compiler/support/text.hpp"

namespace ingot::directives {
namespace {

using Loops = std::span<const Loop>;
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

Region whole(const Shape& shape) { return {Exprs(shape.size(), 0), shape}; }

/// Takes out the guards that need none of the `inner` loops.
Exprs take_decided(Guards& guards, Loops inner) {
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
  Writer(const Stages& stages, TensorId root, int most_lanes)
      : stages_(stages), root_(root), most_lanes_(most_lanes), layout_(laid_out(stages, root, names_)) {}

  ScheduledKernel write() {
    add_arguments();
    for (const auto& [id, member] : layout_.members) {
      if (id == root_) continue;
      const TensorLine& line = stages_[id].line;
      const Placement& placement = *stages_[id].placement;
      readable_[id] = allocate(line.name.text + ".tile", line.type.dtype, member.region, placement.scope,
                               placement.directive);
    }
    Kernel& kernel = result_.kernel;
    kernel.body = layout_.bindings;
    append(kernel.body, computed(root_));
    kernel.task = layout_.task;
    const bool has_shared = std::ranges::count(kernel.buffers, Scope::shared, &Buffer::scope) > 0;
    if (layout_.of_threads.size() > 1 || has_shared) kernel.thread = layout_.thread;
    kernel.position = stages_[root_].directives.front().word.position;
    return std::move(result_);
  }

 private:
  /// A place in a tensor's nest, where others may be computed.
  struct Level {
    TensorId host = 0;
    size_t depth = 0;
  };
  /// Writes what is inside all loops, given the guards that are still to be tested.
  using Core = std::function<Block(const Guards&)>;

  void add_arguments() {
    const auto add = [&](TensorId id, Scope scope) {
      const TensorLine& line = stages_[id].line;
      // A rider may also be an input, computed apart for a tensor that comes before it.
      const Buffer buffer{readable_.contains(id) ? names_.fresh(line.name.text) : line.name.text,
                          line.type.dtype, element_count(line.type.shape), scope, line.name.position};
      (scope == Scope::input ? result_.inputs : result_.outputs).push_back(id);
      (scope == Scope::input ? readable_ : outputs_)[id] = {result_.kernel.buffers.emplace_back(buffer),
                                                            whole(line.type.shape)};
    };
    Exprs exprs;
    for (const auto& [id, member] : layout_.members) exprs = concatenated(exprs, stages_[id].parts());
    for (const Ride& ride : layout_.rides) exprs.push_back(ride.element);
    for (const TensorId id : tensors_in(exprs)) {
      if (!layout_.members.contains(id)) add(id, Scope::input);
    }
    add(root_, Scope::output);
    for (const Ride& ride : layout_.rides) add(ride.tensor, Scope::output);
  }

  /// With no scope given, it is local if it is small. In global memory each thread has a part of its own.
  Storage allocate(const std::string& hint, DType dtype, const Region& region, std::optional<Scope> scope,
                   const Token& cause) {
    constexpr int64_t most_local_elements = 4096;
    const Expr count = element_count(region.extents);
    if (!scope)
      scope = count.as_integer().value_or(INT64_MAX) <= most_local_elements ? Scope::local : Scope::output;
    if (scope != Scope::output && !count.is(Op::constant)) {
      cause.fail(
          fmt::format("the part that is read inside this loop is [{}], but local and shared memory need "
                      "constant extents; split a loop, or keep it in global memory",
                      join(region.extents, ", ", [](Expr extent) { return to_text(extent); })));
    }
    Storage storage{{names_.fresh(hint), dtype, count, *scope, cause.position}, region};
    if (scope == Scope::output) {
      const Expr threads = layout_.thread[0];
      storage.buffer.extent = count * layout_.task[0] * threads;
      storage.start = count * (layout_.task * threads + (threads == 1 ? 0 : layout_.thread));
    }
    result_.kernel.buffers.push_back(storage.buffer);
    return storage;
  }

  Core storing(TensorId id, Expr place, Expr value, const Exprs& zeros = {}) {
    const Stage& stage = stages_[id];
    const Position position = (stage.placement ? stage.placement->directive : stage.line.name).position;
    Rewriter as_loads = replacing(
        Op::element, [&](Expr read) { return readable_.at(read->payload.integer)(read->operands); });
    const Expr loaded = zeroing(zeros)(as_loads(value));
    return [this, place, position, loaded](Guards open) {
      return guarded(take_decided(open, {}), stored(place, loaded, position, names_));
    };
  }

  [[nodiscard]] bool has_guests_from(Level level) const {
    return std::ranges::any_of(stages_.all, [&](const Stage& stage) {
      return stage.placement && stage.placement->host == level.host && stage.placement->depth >= level.depth;
    });
  }

  Block nested(Loops loops, const Guards& guards, const Core& core) {
    return nested(loops, loops.size(), guards, std::nullopt, core);
  }

  /// The first `count` of `loops` around `core`. A guard is tested as soon as it can be, but never around a
  /// guest: that may hold barriers, and a rider has elements where its host has none.
  Block nested(Loops loops, size_t count, Guards guards, std::optional<Level> level, const Core& core) {
    if (count == 0) return core(guards);
    const Loop& loop = loops.front();
    if (level) ++level->depth;
    const bool has_guests = level && has_guests_from(*level);
    const Exprs outside = has_guests ? Exprs() : take_decided(guards, loops);
    const Exprs inside = has_guests ? Exprs() : take_decided(guards, loops.subspan(1));
    const auto rest = [&] { return nested(loops.subspan(1), count - 1, guards, level, core); };
    const Block body = has_guests ? with_guests(*level, rest) : rest();
    const auto sets_extent = [&](Expr each) { return depends_on(loop.extent(), each); };
    if (has_barrier(body) && std::ranges::any_of(layout_.of_threads, sets_extent))
      loop.name.fail(
          "this loop's extent differs from thread to thread, so they cannot fill shared memory in it");
    return guarded(outside, looped(loop, inside, body, most_lanes_));
  }

  /// One tensor's nest. A reduction sums into a tile with an element for each round of the other loops inside
  /// it:
  ///
  ///   outer loops { inner axes { clear }  reduction and inner axes { add }  inner axes { finish } }
  Block computed(TensorId id) {
    const Stage& stage = stages_[id];
    const Member& member = layout_.members.at(id);
    const Loops loops = member.nest.loops;
    const Expr place = (id == root_ ? outputs_ : readable_)
                           .at(id)(part_of(member.nest.point, 0, stage.line.counters.size()));
    Guards of_axes = member.nest.guards;
    std::erase_if(of_axes, [](const Guard& guard) { return guard.is_of_reduction; });
    const size_t depth = member.nest.depth_of_reduction();
    const Core reduction = [&](const Guards& open) { return reduced(id, place, open); };
    const Core core = depth == loops.size() ? storing(id, place, member.finish) : reduction;
    return with_guests({id, 0}, [&] { return nested(loops, depth, of_axes, Level{id, 0}, core); });
  }

  Block reduced(TensorId id, Expr place, const Guards& of_axes) {
    const Stage& stage = stages_[id];
    const Member& member = layout_.members.at(id);
    const size_t depth = member.nest.depth_of_reduction();
    const Loops loops = Loops(member.nest.loops).subspan(depth);

    // Each lane of a vectorized reduction keeps a total of its own.
    std::vector<Loop> tile;
    Exprs counters;
    Shape extents;
    for (const Loop& loop : loops) {
      if (loop.is_bound() || (loop.is_reduction && loop.kind != Loop::Kind::vector)) continue;
      counters.push_back(tile.emplace_back(loop).counter);
      extents.push_back(loop.is_reduction ? std::max<int64_t>(constant_extent(loop), 1) : loop.extent());
    }
    const DType dtype = stage.total.dtype();
    const Expr total =
        allocate(stage.line.name.text + ".total", dtype, whole(extents), {}, stage.line.name)(counters);
    Block block = nested(tile, {}, storing(id, total, identity_of(stage.combiner, dtype)));

    Guards all = of_axes;
    std::ranges::copy_if(member.nest.guards, std::back_inserter(all), &Guard::is_of_reduction);
    const Expr term = member.term;
    const bool is_product = stage.combiner == Op::add && term.is(Op::mul) && is_float(dtype);
    const Expr next = is_product ? fma(term[0], term[1], total) : make(stage.combiner, {total, term});
    append(block, nested(loops, loops.size(), all, Level{id, depth}, storing(id, total, next)));

    Expr result = total;
    if (!tile.empty() && tile.back().is_reduction) {
      result = reduce_over(stage.combiner, tile.back().counter, total);
      tile.pop_back();
    }
    append(block, nested(tile, of_axes, storing(id, place, substitute(member.finish, stage.total, result))));
    return block;
  }

  /// The tensors that are placed at a loop, the riders that read them, and then `rest`.
  Block with_guests(Level at, const std::function<Block()>& rest) {
    Block block;
    std::set<TensorId> unsettled;  // in shared memory, with no barrier since
    const auto settle = [&] {
      if (!std::exchange(unsettled, {}).empty()) block.push_back({Stmt::Kind::barrier});
    };
    for (const TensorId id : stages_.order) {
      const Stage& stage = stages_[id];
      if (!stage.placement || stage.placement->host != at.host || stage.placement->depth != at.depth)
        continue;
      const auto is_unsettled = [&](TensorId source) { return unsettled.contains(source); };
      if (!stage.directives.empty() || std::ranges::any_of(tensors_in(stage.parts()), is_unsettled)) settle();
      append(block, computed(id));
      // A lone thread has no other to wait for.
      if (stage.placement->scope == Scope::shared && layout_.thread[0] != 1) unsettled.insert(id);
    }
    settle();
    const bool shares = has_barrier(block);
    for (const Ride& ride : layout_.rides) {
      if (at.host != root_ || ride.depth != at.depth) continue;
      const Expr place = outputs_.at(ride.tensor)(ride.nest.point);
      append(block, nested(ride.nest.loops, ride.nest.guards,
                           storing(ride.tensor, place, ride.element, ride.zeros)));
    }
    append(block, rest());
    // The next round must not overwrite what a slower thread still reads.
    const Loops outer = Loops(layout_.members.at(at.host).nest.loops).first(at.depth);
    const bool repeats = at.host != root_ || !std::ranges::all_of(outer, &Loop::is_bound);
    if (shares && repeats) block.push_back({Stmt::Kind::barrier});
    return block;
  }

  const Stages& stages_;
  TensorId root_;
  int most_lanes_;
  NameSupply names_;
  Layout layout_;
  std::map<TensorId, Storage> readable_;
  std::map<TensorId, Storage> outputs_;
  ScheduledKernel result_;
};

}  // namespace

ScheduledKernel write_kernel(const Stages& stages, TensorId root, int most_lanes) {
  return Writer(stages, root, most_lanes).write();
}

}  // namespace ingot::directives
