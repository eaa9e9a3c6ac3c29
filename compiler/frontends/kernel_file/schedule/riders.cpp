// Which counters a rider follows decides only how much is computed. Any choice stores each element once.
#include "compiler/frontends/kernel_file/schedule/riders.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot::directives {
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

class Boarding {
 public:
  Boarding(const Stages& stages, TensorId root) : stages_(stages), root_(root) {
    // One read of each tensor, in terms of the root's counters, stands for all.
    const Exprs counters = stages[root].counters();
    std::map<TensorId, Exprs> samples{{root, stages[root].line.counters}};
    for (const TensorId reader : std::views::reverse(stages.order)) {
      if (!samples.contains(reader)) continue;
      Rewriter at_sample = substituting(stages[reader].line.counters, samples[reader]);
      for (const TensorId id : tensors_in(stages[reader].parts())) {
        if (stages.root_of(id) == root && !samples.contains(id))
          samples[id] = at_sample(reads_of(id, stages[reader].parts()).front());
      }
    }
    for (const auto& [id, indices] : samples) {
      Follows follows;
      bool is_in_step = id != root && stages[id].placement->host == root;
      for (const Expr index : indices) {
        const auto mover = follows.emplace_back(mover_of(index, counters));
        is_in_step = is_in_step && (!mover || keeps_step(index, counters[*mover]));
      }
      if (is_in_step && !has_repeats(follows)) placed_[id] = follows;
    }
  }

  [[nodiscard]] std::optional<Rider> rider_for(TensorId id) const {
    const Stage& stage = stages_[id];
    const TensorLine& line = stage.line;
    if (placed_.contains(id)) {
      return Rider{id, element(static_cast<int64_t>(id), line.type.dtype, line.counters),
                   stage.placement->depth, placed_.at(id)};
    }
    if (stage.placement || stage.is_root()) return std::nullopt;
    Rider rider{id, stage.element, 0, Follows(line.counters.size())};
    bool reads_placed = false;
    for (const TensorId source : tensors_in({stage.element})) {
      if (source < root_ && stages_.root_of(source) != root_)
        continue;  // it is ready before the kernel starts
      if (!placed_.contains(source) || !follow_read(rider, source)) return std::nullopt;
      rider.depth = std::max(rider.depth, stages_[source].placement->depth);
      reads_placed = true;
    }
    return reads_placed && !has_repeats(rider.follows) ? std::optional(rider) : std::nullopt;
  }

 private:
  bool follow_read(Rider& rider, TensorId source) const {
    const Exprs& counters = stages_[rider.tensor].line.counters;
    const Exprs indices = reads_of(source, {rider.element}).front();
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const auto mover = mover_of(indices[axis], counters);
      const auto followed = placed_.at(source)[axis];
      if (!mover || !followed) continue;
      if (!keeps_step(indices[axis], counters[*mover])) return false;
      rider.follows[*mover] = followed;
    }
    return true;
  }

  const Stages& stages_;
  TensorId root_;
  std::map<TensorId, Follows> placed_;  ///< at the root's own loops, and in step with them
};

}  // namespace

void add_riders(Stages& stages) {
  std::set<TensorId> aboard;
  for (const TensorId root : stages.order) {
    if (!stages[root].is_root()) continue;
    const Boarding boarding(stages, root);
    for (const TensorId id : stages.order) {
      const auto rider = stages[id].line.output ? boarding.rider_for(id) : std::nullopt;
      if (rider && aboard.insert(id).second) stages.all[root].riders.push_back(*rider);
    }
  }
}

}  // namespace ingot::directives
