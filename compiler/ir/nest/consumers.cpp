// Reverse compute-at: a kernel stores the outputs that are computed at its loops, and the unscheduled outputs
// that read those. One whose axes don't run in step with the kernel's is left to be computed apart. Which
// counters a consumer follows decides only how much is computed: any choice stores each element once.
#include <algorithm>
#include <ranges>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/nest/pipeline.hpp"

namespace ingot::nest {
namespace {

using Follows = std::vector<std::optional<size_t>>;

/// The first of `counters` that moves `index`.
std::optional<size_t> mover_of(Expr index, const Exprs& counters) {
  const auto found = std::ranges::find_if(counters, [&](Expr each) { return depends_on(index, each); });
  return found == counters.end() ? std::nullopt : std::optional<size_t>(found - counters.begin());
}

/// Whether `index` goes up by one when `counter` does, clamping aside.
bool keeps_step(Expr index, Expr counter) {
  while (index.is(Op::min) || index.is(Op::max)) index = depends_on(index[0], counter) ? index[0] : index[1];
  const auto affine = affine_in(index, counter);
  return affine && affine->stride == 1 && !index->contains(Op::element) && is_size_formula(counter[0]);
}

bool has_repeats(const Follows& follows) {
  return std::ranges::any_of(follows,
                             [&](const auto& each) { return each && std::ranges::count(follows, each) > 1; });
}

class ConsumerFinder {
 public:
  ConsumerFinder(const Pipeline& pipeline, FuncId root) : pipeline_(pipeline), root_(root) {
    // One read of each tensor, in terms of the root's counters, stands for all.
    const Exprs counters = pipeline[root].counters();
    std::map<FuncId, Exprs> samples{{root, pipeline[root].axes}};
    for (const FuncId reader : std::views::reverse(pipeline.order())) {
      if (!samples.contains(reader)) continue;
      Rewriter at_sample = substituting(pipeline[reader].axes, samples[reader]);
      for (const FuncId id : funcs_in(pipeline[reader].parts())) {
        if (pipeline.root_of(id) == root && !samples.contains(id))
          samples[id] = at_sample(reads_of(id, pipeline[reader].parts()).front());
      }
    }
    for (const auto& [id, indices] : samples) {
      Follows follows;
      bool is_in_step = id != root && pipeline[id].placement->parent == root;
      for (const Expr index : indices) {
        const auto mover = follows.emplace_back(mover_of(index, counters));
        is_in_step = is_in_step && (!mover || keeps_step(index, counters[*mover]));
      }
      if (is_in_step && !has_repeats(follows)) placed_[id] = follows;
    }
  }

  [[nodiscard]] std::optional<Consumer> as_consumer(FuncId id) const {
    const Func& func = pipeline_[id];
    if (placed_.contains(id)) {
      return Consumer{id, element(static_cast<int64_t>(id), func.dtype, func.axes), func.placement->depth,
                      placed_.at(id)};
    }
    if (func.placement || func.is_root()) return std::nullopt;
    Consumer consumer{id, func.element, 0, Follows(func.axes.size())};
    bool reads_placed = false;
    for (const FuncId source : funcs_in({func.element})) {
      if (source < root_ && pipeline_.root_of(source) != root_)
        continue;  // it is ready before the kernel starts
      if (!placed_.contains(source) || !follow_read(consumer, source)) return std::nullopt;
      consumer.depth = std::max(consumer.depth, pipeline_[source].placement->depth);
      reads_placed = true;
    }
    return reads_placed && !has_repeats(consumer.follows) ? std::optional(consumer) : std::nullopt;
  }

 private:
  bool follow_read(Consumer& consumer, FuncId source) const {
    const Exprs& counters = pipeline_[consumer.func].axes;
    const Exprs indices = reads_of(source, {consumer.element}).front();
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const auto mover = mover_of(indices[axis], counters);
      const auto followed = placed_.at(source)[axis];
      if (!mover || !followed) continue;
      if (!keeps_step(indices[axis], counters[*mover])) return false;
      consumer.follows[*mover] = followed;
    }
    return true;
  }

  const Pipeline& pipeline_;
  FuncId root_;
  std::map<FuncId, Follows> placed_;  ///< at the root's own loops, and in step with them
};

}  // namespace

void Pipeline::attach_consumers() {
  std::set<FuncId> attached;
  for (const FuncId root : order_) {
    if (!funcs_[root].is_root()) continue;
    const ConsumerFinder finder(*this, root);
    for (const FuncId id : order_) {
      const auto consumer = funcs_[id].is_output ? finder.as_consumer(id) : std::nullopt;
      if (consumer && attached.insert(id).second) funcs_[root].consumers.push_back(*consumer);
    }
  }
}

}  // namespace ingot::nest
