#include "compiler/schedule/gpu/tile_sums.hpp"

#include <algorithm>

namespace ingot::gpu {

TileSums::TileSums(Code& code, const BlockTile& tile, Expr thread) : code_(code), tile_(tile) {
  const Expr worker = thread / tile.unit.threads;
  lane_ = thread % tile.unit.threads;
  // Shared memory serves a warp twice as fast if pairs among each four threads read the same 16 bytes. So
  // those four form a square, and the warp a patch of 4 by 8.
  const int64_t square_across = std::min<int64_t>(tile.across, 2);
  const int64_t square_down = std::min<int64_t>(tile.down, 2);
  const int64_t patch_across = std::min<int64_t>(tile.across, 8);
  const Exprs at = unflatten(worker, {tile.slices, tile.across / patch_across, tile.down / square_down,
                                      patch_across / square_across, square_down, square_across});
  slice_ = code.let_index("slice", at[0], tile.slices);
  worker_row_ = code.let_index("down", at[2] * square_down + at[4], tile.down);
  worker_column_ =
      code.let_index("across", at[1] * patch_across + at[3] * square_across + at[5], tile.across);

  const int64_t per_unit = tile.unit.rows * tile.unit.columns / tile.unit.threads;
  registers_ = code.buffer("sums", tile.unit.sum_type(), tile.tall * tile.wide * per_unit, Scope::local);
  for (int64_t i = 0; i < tile.tall; ++i) {
    for (int64_t j = 0; j < tile.wide; ++j) {
      for (int64_t part = 0; part < per_unit; ++part) {  // as `mma` lays them out
        sums_.push_back({registers_[sums_.size()], row_of(i) + lane_ / 4 + part / 2 * 8,
                         column_of(j) + lane_ % 4 * 2 + part % 2, i * tile.bands / tile.tall});
        code.store(sums_.back().place, 0);
      }
    }
  }
}

Expr TileSums::row_of(int64_t unit) const { return (unit * tile_.down + worker_row_) * tile_.unit.rows; }

Expr TileSums::column_of(int64_t unit) const {
  return (unit * tile_.across + worker_column_) * tile_.unit.columns;
}

void TileSums::add_product(const SharedTile& left, const SharedTile& right) const {
  code_.loop("k", tile_.depth / (tile_.unit.depth * tile_.slices), [&](Expr round) {
    const Expr k = (round * tile_.slices + slice_) * tile_.unit.depth;
    if (tile_.unit.is_on_tensor_cores()) return add_by_warp(left, right, k);
    is_float(tile_.unit.dtype) ? add_floats(left, right, k) : add_bytes(left, right, k);
  });
}

void TileSums::add_floats(const SharedTile& left, const SharedTile& right, Expr k) const {
  const auto lanes = static_cast<int>(tile_.unit.depth);
  const Buffer row = code_.buffer("a", DType::float32, lanes, Scope::local);
  const Buffer columns = code_.buffer("b", DType::float32, tile_.wide * lanes, Scope::local);
  for (int64_t j = 0; j < tile_.wide; ++j)
    code_.store(columns[ramp(j * lanes, 1, lanes)], right(column_of(j), k, lanes));
  for (int64_t i = 0; i < tile_.tall; ++i) {
    code_.store(row[ramp(0, 1, lanes)], left(row_of(i), k, lanes));
    for (int lane = 0; lane < lanes; ++lane) {
      for (int64_t j = 0; j < tile_.wide; ++j) {
        const Expr sum = registers_[i * tile_.wide + j];
        code_.store(sum, fma(row[lane], columns[j * lanes + lane], sum));
      }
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

void TileSums::add_by_warp(const SharedTile& left, const SharedTile& right, Expr k) const {
  const auto lanes = static_cast<int>(tile_.unit.depth / 4);
  const auto fragment = [&](const SharedTile& operand, Expr first_line) {
    return code_.let("fragment",
                     bitcast(operand.dtype, operand(first_line + lane_ / 4, k + lane_ % 4 * lanes, lanes)));
  };
  Exprs columns;
  for (int64_t j = 0; j < tile_.wide; ++j) columns.push_back(fragment(right, column_of(j)));
  for (int64_t i = 0; i < tile_.tall; ++i) {
    const Expr upper = fragment(left, row_of(i));
    const Expr lower = fragment(left, row_of(i) + 8);
    for (int64_t j = 0; j < tile_.wide; ++j) {
      const Expr sums = registers_[ramp((i * tile_.wide + j) * 4, 1, 4)];
      code_.store(sums, mma(upper, lower, columns[j], sums));
    }
  }
}

}  // namespace ingot::gpu
