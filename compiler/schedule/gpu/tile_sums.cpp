#include "compiler/schedule/gpu/tile_sums.hpp"

#include <algorithm>
#include <utility>

#include "compiler/schedule/gpu/grid.hpp"

namespace ingot::gpu {
namespace {

int neighbouring_sums(const BlockTile& tile) {
  if (tile.unit.is_on_tensor_cores()) return 2;
  return tile.unit.takes_right_along_depth() ? 1 : lanes_dividing(tile.wide);
}

/// Only CUDA needs it: OpenCL's compilers unroll as suits their devices.
bool is_worth_unrolling(const Gpu& gpu, const BlockTile& tile) {
  constexpr int64_t most_sum_steps = 2048;
  return gpu.has_warps() &&
         tile.rounds() * tile.sums_per_thread() * (tile.unit.is_on_tensor_cores() ? 1 : 4) <= most_sum_steps;
}

}  // namespace

TileSums::TileSums(Lowering& lowering, const BlockTile& tile, Expr thread)
    : code_(lowering.code),
      tile_(tile),
      is_unrolled_(is_worth_unrolling(*lowering.target.gpu, tile)),
      lanes_(neighbouring_sums(tile)),
      lane_(thread % tile.unit.threads) {
  // Shared memory serves a warp twice as fast if pairs among each four threads read the same 16 bytes. So
  // those four form a square, and the warp a patch of 4 by 8.
  const int64_t square_across = std::min<int64_t>(tile.across, 2);
  const int64_t square_down = std::min<int64_t>(tile.down, 2);
  const int64_t patch_across = std::min<int64_t>(tile.across, 8);
  const Exprs at =
      unflatten(thread / tile.unit.threads, {tile.slices, tile.across / patch_across, tile.down / square_down,
                                             patch_across / square_across, square_down, square_across});
  slice_ = code_.let_index("slice", at[0], tile.slices);
  worker_row_ = code_.let_index("down", at[2] * square_down + at[4], tile.down);
  worker_column_ =
      code_.let_index("across", at[1] * patch_across + at[3] * square_across + at[5], tile.across);

  registers_ = code_.buffer("sums", tile.unit.sum_type(), tile.sums_per_thread(), Scope::local);
  for (int64_t i = 0; i < tile.tall; ++i) {
    for (int64_t j = 0; j < tile.wide; ++j) {
      for (int64_t number = 0; number < tile.sums_per_thread() / (tile.tall * tile.wide); ++number) {
        sums_.push_back({registers_[sums_.size()], row_of(i) + row_in_unit(lane_, number),
                         column_of(j) + column_in_unit(lane_, number), i * tile.bands / tile.tall});
        code_.store(sums_.back().place, 0);
      }
    }
  }
}

Exprs TileSums::distinct(Expr Sum::* axis) const {
  Exprs lines;
  for (const Sum& sum : sums_) {
    if (std::ranges::count(lines, sum.*axis) == 0) lines.push_back(sum.*axis);
  }
  return lines;
}

Expr TileSums::row_of(int64_t unit) const { return (unit * tile_.down + worker_row_) * tile_.unit.rows; }

Expr TileSums::column_of(int64_t unit) const {
  const int64_t together = tile_.unit.is_on_tensor_cores() ? 1 : lanes_;
  return ((unit / together * tile_.across + worker_column_) * together + unit % together) *
         tile_.unit.columns;
}

void TileSums::add_product(const SharedTile& left, const SharedTile& right) const {
  const auto add_round = [&](Expr round) {
    const Expr k = (round * tile_.slices + slice_) * tile_.unit.depth;
    if (tile_.unit.is_on_tensor_cores()) {
      const std::vector<Fragment> columns = right_fragments(right, k);
      return add_products(left_fragments(left, k), columns);
    }
    is_float(tile_.unit.dtype) ? add_floats(left, right, k) : add_bytes(left, right, k);
  };
  if (!is_unrolled_) return code_.loop("k", tile_.rounds(), add_round);
  for (int64_t round = 0; round < tile_.rounds(); ++round) add_round(round);
}

// A vector of the right operand holds neighbouring columns. Were it along the depth like the left one's, both
// factors of a product would lie in the same bank of registers.
void TileSums::add_floats(const SharedTile& left, const SharedTile& right, Expr k) const {
  const auto depth = static_cast<int>(tile_.unit.depth);
  const Buffer rows = code_.buffer("a", DType::float32, tile_.tall * depth, Scope::local);
  for (int64_t i = 0; i < tile_.tall; ++i)
    code_.store(rows[ramp(i * depth, 1, depth)], left(row_of(i), k, depth));
  for (int step = 0; step < depth; ++step) {
    Exprs columns;
    for (int64_t j = 0; j < tile_.wide; j += lanes_)
      columns.push_back(code_.let("b", right(column_of(j), k + step, lanes_)));
    for (size_t first = 0; first < sums_.size(); first += lanes_) {
      const Expr row = rows[first / tile_.wide * depth + step];
      code_.store(vector_at(first), fma(row, columns[first % tile_.wide / lanes_], vector_at(first)));
    }
  }
}

void TileSums::add_bytes(const SharedTile& left, const SharedTile& right, Expr k) const {
  const auto depth = static_cast<int>(tile_.unit.depth);
  const auto line = [&](const SharedTile& operand, Expr number) {
    return code_.let("line", bitcast(operand.dtype, operand(number, k, depth)));
  };
  Exprs columns;
  for (int64_t j = 0; j < tile_.wide; ++j) columns.push_back(line(right, column_of(j)));
  for (int64_t i = 0; i < tile_.tall; ++i) {
    const Expr row = line(left, row_of(i));
    for (int64_t j = 0; j < tile_.wide; ++j) {
      const Expr place = registers_[i * tile_.wide + j];
      Expr sum = place;
      for (int byte = 0; byte < depth; byte += 4) {
        const Exprs word{byte, byte + 1, byte + 2, byte + 3};
        sum = dot(pick(row, row, word), pick(columns[j], columns[j], word), sum);
      }
      code_.store(place, sum);
    }
  }
}

void TileSums::add_products(const std::vector<Fragment>& rows, const std::vector<Fragment>& columns) const {
  for (int64_t first = 0; const Fragment& left : rows) {
    for (const Fragment& right : columns)
      multiply(code_, left, right, registers_, std::exchange(first, first + 8));
  }
}

std::vector<Fragment> TileSums::left_fragments(const SharedTile& left, Expr k) const {
  std::vector<Fragment> fragments(tile_.tall);
  for (int64_t i = 0; i < tile_.tall; ++i) fragments[i] = left_fragment(code_, left, lane_, row_of(i), k);
  return fragments;
}

std::vector<Fragment> TileSums::right_fragments(const SharedTile& right, Expr k) const {
  std::vector<Fragment> fragments(tile_.wide);
  for (int64_t j = 0; j < tile_.wide; ++j)
    fragments[j] = right_fragment(code_, right, lane_, column_of(j), k);
  return fragments;
}

}  // namespace ingot::gpu
