#include "compiler/schedule/cpu/conv/winograd/staged_filters.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/schedule/cpu/conv/winograd/lines.hpp"

namespace ingot {
namespace {

constexpr int64_t gap = 1;  // between the points, in lines, or they would share the cache's sets

}  // namespace

struct StagedFilters::Walk {
  const Exprs& part;
  Expr steps;
  const Use& use;
};

StagedFilters::StagedFilters(Code& code, const Tiling& tiling, const MicroKernel& kernel, Tile tile,
                             int64_t most_steps)
    : code_(code),
      tiling_(tiling),
      dtype_(kernel.factors),
      lanes_(static_cast<int>(tile.lanes * kernel.depth())),
      line_(tile.columns() * kernel.depth()),
      most_steps_(most_steps),
      row_(code.buffer("filters", dtype_, tiling.axes[axes_.back()].points() * (most_steps + gap) * line_,
                       Scope::scratch)) {}

void StagedFilters::for_each_point(const Taps& taps, const Exprs& part, Expr steps, const Use& use) const {
  const Taps taps_of_part = [&](Exprs tap, Expr step, Expr column) {
    Expr exists = true;
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      tap[axis] = tiling_.axes[axis].offset(part[axis], tap[axis]);
      exists = exists && tap[axis] < tiling_.axes[axis].taps;
    }
    return cast(dtype_, predicated(taps(tap, step, column), exists));
  };
  descend({part, steps, use}, 0, taps_of_part, Exprs(part.size(), 0));
}

/// `taps` have been transformed along the axes before the `level`-th, for `point`.
void StagedFilters::descend(const Walk& walk, size_t level, const Taps& taps, const Exprs& point) const {
  if (level + 1 == axes_.size()) {
    stage_row(walk, taps);
    return use_row(walk, point);
  }
  const auto axis = static_cast<int64_t>(axes_[level]);
  const TiledAxis& along = tiling_.axes[axis];
  const auto transformed = [&](int64_t number) -> Taps {
    return [&, number](const Exprs& tap, Expr step, Expr column) {
      Exprs line(along.part_taps());
      for (int64_t k = 0; k < along.part_taps(); ++k) line[k] = taps(with_entry(tap, axis, k), step, column);
      return along.transform->of_filter(line)[number];
    };
  };
  code_.loop("point", along.live_points(walk.part[axis]), [&](Expr index) {
    // Each point has code of its own, where its weights are constants.
    const auto for_this_point = [&](const std::function<void(const Taps&)>& stage) {
      for (int64_t number = 0; number < along.points(); ++number)
        code_.branch(eq(index, number), [&] { stage(transformed(number)); });
    };
    // The last two axes are transformed in registers. One before them leaves its results in a plane.
    if (level + 2 == axes_.size()) {
      for_this_point([&](const Taps& row) { stage_row(walk, row); });
      return use_row(walk, with_entry(point, axis, index));
    }
    Shape rest = tiling_.shape(&TiledAxis::part_taps);
    std::fill_n(rest.begin(), axis + 1, 1);
    const Buffer plane =
        code_.buffer("plane", dtype_, most_steps_ * element_count(rest) * line_, Scope::scratch);
    const Taps in_plane = [&](const Exprs& tap, Expr step, Expr column) {
      return plane[(step * element_count(rest) + flatten(tap, rest)) * line_ + column];
    };
    for_this_point([&](const Taps& values) { copy(walk, rest, values, in_plane); });
    descend(walk, level + 1, in_plane, with_entry(point, axis, index));
  });
}

void StagedFilters::copy(const Walk& walk, const Shape& extents, const Taps& from, const Taps& to) const {
  for_each_vector(walk.steps, [&](Expr step, Expr column) {
    for (int64_t i = 0; i < estimate(element_count(extents)); ++i)
      code_.store(to(unflatten(i, extents), step, column), from(unflatten(i, extents), step, column));
  });
}

void StagedFilters::stage_row(const Walk& walk, const Taps& taps) const {
  const auto axis = static_cast<int64_t>(axes_.back());
  const WinogradTransform& transform = *tiling_.axes[axis].transform;
  for_each_vector(walk.steps, [&](Expr step, Expr column) {
    const Exprs line = values_of(code_, transform.taps(), [&](int64_t k) {
      return taps(with_entry(Exprs(walk.part.size(), 0), axis, k), step, column);
    });
    for (int64_t point = 0; const Expr value : transform.of_filter(line))
      code_.store(row_[(point++ * (walk.steps + gap) + step) * line_ + column], value);
  });
}

void StagedFilters::use_row(const Walk& walk, const Exprs& point) const {
  const auto axis = static_cast<int64_t>(axes_.back());
  code_.loop("point", tiling_.axes[axis].live_points(walk.part[axis]), [&](Expr index) {
    walk.use(flatten(with_entry(point, axis, index), tiling_.shape(&TiledAxis::points)),
             {.buffer = row_, .depth = {walk.steps}, .first = index, .gap = gap});
  });
}

void StagedFilters::for_each_vector(Expr steps, const std::function<void(Expr, Expr)>& visit) const {
  code_.loop("k", steps, [&](Expr step) {
    for (int64_t first = 0; first < line_; first += lanes_)
      code_.vector_loop("c", lanes_, lanes_, [&](Expr lane) { visit(step, first + lane); });
  });
}

}  // namespace ingot
