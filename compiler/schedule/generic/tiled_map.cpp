// The two loops of a tiling span a plane for each round of the others. A task takes a block of one plane, or
// several small planes.
#include "compiler/schedule/generic/tiled_map.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/schedule/generic/split_axes.hpp"
#include "compiler/schedule/generic/tiling.hpp"
#include "compiler/schedule/generic/walk.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

/// One side of the plane, cut into blocks of whole tiles. The last tile moves back to overlap the one before
/// it, and so needs no masks. Those two are in one block, or two tasks would race.
struct Side {
  Expr length;
  int tile = 1;
  Expr block;

  [[nodiscard]] Expr holds_a_tile() const { return tile == 1 || length >= tile; }
  [[nodiscard]] Expr blocks() const { return max(ceil_div(length - tile + 1, block), 1); }
  [[nodiscard]] Expr is_last(Expr number) const { return number + 1 >= blocks(); }
  [[nodiscard]] Expr begin(Expr number) const { return number * block; }
  [[nodiscard]] Expr end(Expr number) const { return select(is_last(number), length, begin(number + 1)); }

  void for_each_tile(Code& code, Expr number, const Code::LoopBody& body) const {
    code.loop("tile", ceil_div(end(number) - begin(number), tile), [&](Expr i) {
      const Expr first = begin(number) + i * tile;
      body(
          code.let_index("first", length % tile == 0 ? first : min(first, length - tile), length - tile + 1));
    });
  }
};

class TiledMap {
 public:
  TiledMap(Lowering& lowering, const Stage& stage, const Walk& walk, MapTiling tiling)
      : lowering_(lowering), code_(lowering.code), stage_(stage), walk_(walk), tiling_(std::move(tiling)) {}

  void emit(int64_t points_per_task) {
    constexpr int64_t tiles_in_a_block = 8;  // side by side, if they are transposed
    Shape planes = walk_.extents();
    int64_t unrolled = 1;
    for (const size_t loop : tiling_.unrolled) unrolled *= *std::exchange(planes[loop], 1).as_integer();
    const Expr width = std::exchange(planes[tiling_.along], 1);
    const Expr height = tiling_.across ? std::exchange(planes[*tiling_.across], 1) : 1;
    const int64_t area = std::max<int64_t>(points_per_task / unrolled, 1);
    // Few rows make a long block.
    const Expr widest =
        max(tiling_.rows > 1 ? area / max(height, 1) : area, tiles_in_a_block * tiling_.lanes);
    along_ = {tiling_.end - tiling_.begin, tiling_.lanes, round_up(widest, tiling_.lanes)};
    const Expr block_width = clamp(width, 1, along_.block);
    across_ = {height, tiling_.rows, round_up(max(area / block_width, 1), tiling_.rows)};

    const Shape grid = concatenated(planes, {across_.blocks(), along_.blocks()});
    const Expr blocks = element_count(grid);
    const Expr per_task = max(area / (block_width * clamp(height, 1, across_.block)), 1);
    const Expr first = code_.tasks(ceil_div(blocks, per_task)) * per_task;
    code_.loop("block", min(per_task, blocks - first), [&](Expr i) {
      Exprs at = unflatten(code_.let_index("block", first + i, blocks), grid);
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = code_.let_index("at", at[axis], grid[axis]);
      emit_block(part_of(at, 0, planes.size()), at[planes.size()], at.back());
    });
  }

 private:
  /// A free side may turn out shorter than a tile. It is then one block.
  void emit_block(const Exprs& plane, Expr row_block, Expr block) {
    const auto row_by_row = [&] {
      code_.loop("row", across_.length, [&](Expr row) { emit_strip(plane, row, 1, block); });
    };
    const auto in_strips = [&] {
      across_.for_each_tile(code_, row_block, [&](Expr row) { emit_strip(plane, row, tiling_.rows, block); });
    };
    const auto in_columns = [&] {
      const Expr row = across_.begin(row_block);
      const size_t vectorized = tiling_.rows > 1 ? *tiling_.across : plane.size() - 1;
      emit_box(at(plane, row, 0), extents_of(across_.end(row_block) - row, walk_.extents()[tiling_.along]),
               vectorized);
    };
    code_.branch(
        along_.holds_a_tile(), [&] { code_.branch(across_.holds_a_tile(), in_strips, row_by_row); },
        in_columns);
  }

  void emit_strip(const Exprs& plane, Expr row, int rows, Expr block) {
    const auto emit_border = [&](Expr is_reached, Expr begin, Expr end) {
      if (begin == end) return;
      code_.branch(is_reached,
                   [&] { emit_box(at(plane, row, begin), extents_of(rows, end - begin), plane.size() - 1); });
    };
    emit_border(eq(block, 0), 0, tiling_.begin);
    along_.for_each_tile(code_, block,
                         [&](Expr first) { emit_tile(at(plane, row, tiling_.begin + first), rows); });
    emit_border(along_.is_last(block), tiling_.end, walk_.extents()[tiling_.along]);
  }

  [[nodiscard]] Exprs at(Exprs plane, Expr row, Expr column) const {
    if (tiling_.across) plane[*tiling_.across] = row;
    return with_entry(std::move(plane), tiling_.along, column);
  }

  [[nodiscard]] Shape extents_of(Expr rows, Expr columns) const {
    Shape extents = at(Shape(walk_.extents().size(), 1), rows, columns);
    for (const size_t loop : tiling_.unrolled) extents[loop] = walk_.extents()[loop];
    return extents;
  }

  void emit_tile(const Exprs& corner, int rows) {
    const int lanes = tiling_.lanes;
    const Shape vectors = extents_of(rows, 1);
    for (int64_t vector = 0; vector < *element_count(vectors).as_integer(); ++vector) {
      code_.vector_loop("lane", lanes, lanes, [&](Expr lane) {
        emit_point(corner, tiling_.is_flat ? unflatten(vector * lanes + lane, extents_of(rows, lanes))
                                           : with_entry(unflatten(vector, vectors), tiling_.along, lane));
      });
    }
  }

  /// For what no tile covers.
  void emit_box(const Exprs& corner, const Shape& extents, size_t vectorized) {
    code_.loops("i", with_entry(extents, vectorized, 1), [&](const Exprs& outer) {
      code_.vector_loop("i", extents[vectorized], lowering_.target.lanes,
                        [&](Expr i) { emit_point(corner, with_entry(outer, vectorized, i)); });
    });
  }

  void emit_point(Exprs indices, const Exprs& offsets) {
    for (size_t loop = 0; loop < indices.size(); ++loop) indices[loop] = indices[loop] + offsets[loop];
    Point point(lowering_, stage_, walk_.locate(indices, Exprs(stage_.domain.size(), 0)));
    for (const Member& member : stage_.members) point.compute(member);
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Walk& walk_;
  MapTiling tiling_;
  Side along_;
  Side across_;
};

bool depends_on_data(Expr place) {
  return std::ranges::any_of(
      place->operands, [](Expr part) { return part->contains(Op::load) || part->contains(Op::variable); });
}

}  // namespace

int lanes_for_map(const Lowering& lowering, const Stage& stage) {
  const int lanes = lowering.target.lanes;
  const auto axis = innermost_axis(stage.domain, stage.layout);
  const DType dtype = stage.root().definition.dtype();
  if (!axis || is_scalar(lowering.target) || size_of(dtype) >= size_of(DType::float32) ||
      stage.root().is<primitive::Map>())
    return lanes;
  const auto more = static_cast<int>(lanes * size_of(DType::float32) / size_of(dtype));
  const Expr counter = axis_counters(stage.domain)[*axis];
  const auto fits = [&](Expr place) {
    return !depends_on(place, counter) ||
           (size_of(place.dtype()) <= size_of(dtype) && is_plain_along({place}, counter));
  };
  // The masks of a free length's last vector are slow for narrow lanes, and more so for many.
  const bool is_long = counter[0].as_integer().value_or(0) >= more;
  return is_long && std::ranges::all_of(places_of(lowering, stage), fits) ? more : lanes;
}

bool emit_tiled_map(Lowering& lowering, const Stage& stage) {
  constexpr int64_t fewest_points = 256;
  const auto has_sum = [](const Member& member) { return member.node->definition->contains(Op::reduce); };
  if (!stage.reduced.empty() || std::ranges::any_of(stage.members, has_sum) ||
      element_count(stage.domain)->bounds.high < fewest_points)
    return false;
  Exprs places = places_of(lowering, stage);
  const Expr innermost = axis_counters(stage.domain)[*innermost_axis(stage.domain, stage.layout)];
  if (is_plain_along(places, innermost) || std::ranges::any_of(places, depends_on_data)) return false;

  const Stage split = with_split_axes(stage, places);
  const Walk walk(lowering, split, false);
  Exprs counters;
  for (const Expr extent : walk.extents())
    counters.push_back(counter("loop." + std::to_string(counters.size()), extent));
  places =
      substituting(axis_counters(split.domain), walk.locate(counters, Exprs(split.domain.size(), 0)))(places);
  std::erase_if(places, [](Expr place) { return !place.is(Op::load); });
  if (split.domain == stage.domain && is_plain_along(places, counters.back())) return false;

  int64_t operations = std::ssize(places) + 1;
  for (const Expr expr : trial_expressions(lowering, split)) operations += operation_count(expr);
  const auto tiling = choose_tiling(lowering.target, counters, places, operations);
  if (!tiling) return false;
  constexpr int64_t cycles_to_move = 4;  // a vector, between the caches
  const int64_t cycles = lowering.choices.number("task_cycles", 5000, {2500, 10000, 40000});
  TiledMap(lowering, split, walk, *tiling).emit(cycles * tiling->lanes / (cycles_to_move + operations / 2));
  return true;
}

}  // namespace ingot
