// The analytic model that picks the parameters of the templates for GPUs.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/support/dtype.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The smallest step of a product, and who takes it: a thread on its own, or a warp on tensor cores.
struct Unit {
  DType dtype = DType::float32;  ///< of the operands, in shared memory
  int64_t threads = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 4;

  [[nodiscard]] bool is_on_tensor_cores() const { return threads > 1; }
  [[nodiscard]] bool is_tf32() const { return is_on_tensor_cores() && dtype == DType::float32; }
  [[nodiscard]] DType sum_type() const { return is_float(dtype) ? DType::float32 : DType::int32; }
  /// If not, the right operand has neighbouring columns side by side.
  [[nodiscard]] bool takes_right_along_depth() const { return is_on_tensor_cores() || !is_float(dtype); }
  /// A deeper product is summed in blocks, which takes a second set of sums.
  [[nodiscard]] int64_t deepest_plain_sum() const;
  /// The distance between an operand's runs in shared memory at which neighbours meet in no bank.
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
  /// Of a worker, in each step.
  [[nodiscard]] int64_t rounds() const { return depth / (unit.depth * slices); }
  [[nodiscard]] int64_t sums_per_thread() const {
    return tall * wide * unit.rows * unit.columns / unit.threads;
  }
  [[nodiscard]] int64_t band_stride() const { return columns() + (unit.is_on_tensor_cores() ? 8 : 4); }
  /// The operands and then the bands take turns in it.
  [[nodiscard]] int64_t shared_bytes() const;
};

struct ProductSize {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
};
struct ProductTraits {
  bool is_copied = false;  ///< whether both operands reach shared memory in the background
  bool is_summed_in_blocks = false;
  bool has_fixed_depth = true;
  int64_t depth_run = 1;  ///< how much of the left operand's depth lies side by side
};
/// The best first.
std::vector<BlockTile> best_block_tiles(const Gpu& gpu, Unit unit, ProductSize size, ProductTraits traits);

/// Into how many parts to cut the depth of a product, each for blocks of its own, so that a small output
/// keeps the whole GPU busy. A second kernel must then add the parts. The answer divides `divisible`.
int64_t choose_depth_parts(const Gpu& gpu, Unit unit, ProductSize size, int64_t divisible);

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
/// A load takes `lanes` of a row's `length` elements. `is_contiguous` says that a row's elements, rather than
/// the rows, are neighbours in memory.
RowTeams choose_row_teams(const Gpu& gpu, int64_t rows, int64_t length, int lanes, bool is_contiguous);
/// Like `choose_depth_parts`, for rows of `length` elements.
int64_t choose_row_parts(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous);

/// Whether a kernel is so short that the time to start it counts.
bool gains_from_early_start(const Gpu& gpu, int64_t flops, int64_t bytes);

/// The size of a block whose threads work each on its own.
int64_t choose_block_size(const Gpu& gpu, int64_t threads_in_all);

}  // namespace ingot
