// The analytic model that picks the parameters of the templates for GPUs.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "compiler/support/dtype.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The nearest that is no less, and the nearest that is no more. Both are at least 1.
inline int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(least, 1)));
}
inline int64_t power_of_two_up_to(int64_t most) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
}

/// The smallest step of a product, and who takes it: a thread on its own, or a warp on tensor cores.
struct Unit {
  DType dtype = DType::float32;  ///< of the operands, in shared memory
  int64_t threads = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 4;

  [[nodiscard]] bool is_on_tensor_cores() const { return threads > 1; }
  [[nodiscard]] DType sum_type() const { return is_float(dtype) ? DType::float32 : DType::int32; }
  /// The distance between an operand's lines in shared memory at which neighbours meet in no bank.
  [[nodiscard]] int64_t stride(int64_t length) const;
};
/// For operands whose elements fit these types.
Unit choose_unit(const Gpu& gpu, DType left, DType right);

/// The part of a product that a block sums in its registers. Its workers, threads or warps, form a grid of
/// `down` by `across`, and each holds `tall` by `wide` units. With several `slices`, as many such grids share
/// out the depth.
struct BlockTile {
  Unit unit;
  int64_t down = 1;
  int64_t across = 1;
  int64_t tall = 1;
  int64_t wide = 1;
  int64_t slices = 1;
  int64_t depth = 1;   ///< of one step
  int64_t stages = 1;  ///< steps that are in shared memory, or on their way there
  int64_t bands = 1;   ///< of rows, in which the sums pass through shared memory to the epilogue

  [[nodiscard]] int64_t rows() const { return down * tall * unit.rows; }
  [[nodiscard]] int64_t columns() const { return across * wide * unit.columns; }
  [[nodiscard]] int64_t threads() const { return down * across * slices * unit.threads; }
  [[nodiscard]] int64_t band_stride() const { return columns() + (unit.is_on_tensor_cores() ? 8 : 4); }
  [[nodiscard]] int64_t band_elements() const { return slices * rows() / bands * band_stride(); }
};

struct ProductSize {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
};
/// The best first. `is_copied` says that both operands reach shared memory in the background.
std::vector<BlockTile> best_block_tiles(const Gpu& gpu, Unit unit, ProductSize size, bool is_copied);

/// Into how many parts to cut the depth of a product, each for blocks of its own, so that a small output
/// keeps the whole GPU busy. A second kernel must then add the parts. The answer divides `divisible`.
int64_t choose_depth_parts(const Gpu& gpu, ProductSize size, int64_t divisible);

/// A block multiplies some queries by a run of keys, and the weights that come of that by their values.
struct AttentionTiles {
  BlockTile scores;
  BlockTile mix;
};
/// The best first. There are none if the heads are too wide for shared memory.
std::vector<AttentionTiles> best_attention_tiles(const Gpu& gpu, Unit unit, ProductSize scores,
                                                 int64_t value_width);

/// How a block shares out rows that are to be reduced.
struct RowTeams {
  int64_t rows = 1;   ///< of a block
  int64_t width = 1;  ///< threads for each
};
/// `length` counts loads. `is_contiguous` says that a row's elements, rather than the rows, are neighbours in
/// memory.
RowTeams choose_row_teams(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous);
/// Like `choose_depth_parts`, for rows of `length` elements.
int64_t choose_row_parts(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous);

/// Whether a kernel is so short that the time to start it counts.
bool gains_from_early_start(const Gpu& gpu, int64_t flops, int64_t bytes);

/// The size of a block whose threads work each on its own.
int64_t choose_block_size(const Gpu& gpu, int64_t threads_in_all);

}  // namespace ingot
