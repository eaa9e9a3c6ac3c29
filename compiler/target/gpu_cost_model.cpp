// The figures are those that NVIDIA publishes for one multiprocessor of its recent GPUs, in cycles.
#include "compiler/target/gpu_cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace ingot {
namespace {

constexpr int64_t usual_threads = 256;
constexpr double memory_latency = 600;
constexpr double cached_bytes_per_cycle = 24;
constexpr double memory_bytes_per_cycle = 12;
constexpr double flops_per_cycle = 256;
constexpr double barrier_cycles = 40;
constexpr double launch_cycles = 3000;
constexpr double unusable = std::numeric_limits<double>::infinity();

int64_t pieces(int64_t total, int64_t size) { return (total + size - 1) / size; }
double real(int64_t count) { return static_cast<double>(count); }
int64_t block_threads(const Gpu& gpu) { return std::min(usual_threads, gpu.most_threads); }

int64_t operand_bytes(Unit unit, int64_t lines, int64_t depth) {
  return lines * unit.stride(depth) * size_of(unit.dtype);
}

int64_t shared_bytes(const BlockTile& tile) {
  const int64_t operands = operand_bytes(tile.unit, tile.rows() + tile.columns(), tile.depth) * tile.stages;
  const int64_t band = tile.band_elements() * size_of(DType::float32);
  return tile.unit.dtype == DType::float32 ? std::max(operands, band) : operands + band;
}

int64_t sums_per_thread(const BlockTile& tile) {
  return tile.rows() * tile.columns() * tile.slices / tile.threads();
}

/// What a thread holds of the next operands while it multiplies the present ones.
int64_t fetched_words(const BlockTile& tile) {
  return pieces((tile.rows() + tile.columns()) * tile.depth * size_of(tile.unit.dtype) / 4, tile.threads());
}

/// For one depth of the tile: arithmetic, shared memory and the cache work side by side.
double step_cycles(const BlockTile& tile) {
  const Unit unit = tile.unit;
  const double rounds = real(tile.threads()) / Gpu::warp * real(tile.depth) / real(unit.depth * tile.slices);
  const double arithmetic = real(tile.tall * tile.wide) * (unit.is_on_tensor_cores() ? 2 : 1);
  const double reads =
      unit.is_on_tensor_cores() ? real(2 * tile.tall + tile.wide) * 2 : real(tile.tall + tile.wide) * 2.5;
  const double fetched = real((tile.rows() + tile.columns()) * tile.depth * size_of(unit.dtype));
  return std::max(rounds * std::max(arithmetic, reads) + fetched / 128, fetched / cached_bytes_per_cycle) +
         barrier_cycles;
}

/// `is_copied` is as for `best_block_tiles`.
double product_cycles(const Gpu& gpu, const BlockTile& tile, ProductSize size, bool is_copied) {
  // A copy in the background takes no register but for its address.
  const int64_t loading_registers = fetched_words(tile) / (is_copied ? 2 : 1);
  if (shared_bytes(tile) > gpu.shared_bytes || loading_registers > 32) return unusable;
  const double blocks =
      real(size.count) * real(pieces(size.rows, tile.rows())) * real(pieces(size.columns, tile.columns()));
  const double turns = std::ceil(blocks / real(gpu.processors));
  const double steps = real(pieces(size.depth, tile.depth));
  const int64_t registers = sums_per_thread(tile) + loading_registers + 4 * tile.wide + 32;
  const double resident = real(std::clamp<int64_t>(
      std::min(65536 / (registers * tile.threads()), 2 * gpu.shared_bytes / shared_bytes(tile)), 1, 4));
  const double epilogue =
      real(tile.rows() * tile.columns() * (tile.slices + 4)) / 32 + real(tile.bands) * 300;
  const double step = step_cycles(tile);
  const double busy = steps * step + epilogue;
  const double lead = real(tile.stages - 1);
  const double alone =
      steps * std::max(step, memory_latency / lead) + epilogue + memory_latency + lead * barrier_cycles;
  // Blocks that are resident together hide each other's waits, though never quite.
  return std::max(turns * busy, std::ceil(turns / resident) * alone) + turns * busy / (8 * resident);
}

/// The ways to lay a block's workers over a tile, whatever its depth.
std::vector<BlockTile> arrangements(const Gpu& gpu, Unit unit) {
  std::vector<BlockTile> tiles;
  const int64_t workers = block_threads(gpu) / unit.threads;
  for (int64_t down = 1; down <= workers; down *= 2) {
    for (int64_t across = 1; down * across <= workers; across *= 2) {
      for (int64_t tall = 1; tall <= 8; ++tall) {
        for (const int64_t wide : {1, 2, 3, 4, 6, 8}) {
          const BlockTile tile{unit, down, across, tall, wide, workers / (down * across)};
          const bool stores_whole_sectors = tile.columns() % 8 == 0;
          if (stores_whole_sectors && sums_per_thread(tile) <= 64) tiles.push_back(tile);
        }
      }
    }
  }
  return tiles;
}

/// With the fewest bands that fit, or else the most.
BlockTile in_bands(const Gpu& gpu, BlockTile tile) {
  while (tile.bands < tile.tall && (tile.tall % tile.bands != 0 || shared_bytes(tile) > gpu.shared_bytes))
    ++tile.bands;
  return tile;
}

/// `threads` laid over `rows` and at least `columns`.
BlockTile covering_tile(Unit unit, int64_t threads, int64_t rows, int64_t columns, int64_t depth) {
  const int64_t workers = threads / unit.threads;
  const int64_t down = std::min({rows / unit.rows, int64_t{8}, workers});
  const int64_t across = workers / down;
  const int64_t granule = std::max<int64_t>(unit.depth, 8);
  return {unit,
          down,
          across,
          rows / unit.rows / down,
          pieces(columns, across * unit.columns),
          1,
          pieces(depth, granule) * granule};
}

int64_t shared_bytes(const AttentionTiles& tiles) {
  const auto& [scores, mix] = tiles;
  const Unit unit = scores.unit;
  const int64_t keys_or_values = std::max(operand_bytes(unit, scores.columns(), scores.depth),
                                          operand_bytes(unit, mix.columns(), mix.depth));
  const int64_t weights = operand_bytes(unit, mix.rows(), mix.depth);
  const int64_t unrounded = unit.dtype == DType::float32 ? 0 : operand_bytes(Unit{}, mix.rows(), mix.depth);
  constexpr int64_t row_totals = 2 << 10;
  return operand_bytes(unit, scores.rows(), scores.depth) + keys_or_values + weights + unrounded + row_totals;
}

}  // namespace

// A thread reads 16 bytes at a time, and the four threads of a line on tensor cores 32 bytes together. Lines
// that lie an odd number of such pieces apart start in different banks.
int64_t Unit::stride(int64_t length) const { return (pieces(length, depth) | 1) * depth; }

Unit choose_unit(const Gpu& gpu, DType left, DType right) {
  const bool has_tensor_cores = gpu.tensor_cores != Gpu::TensorCores::none;
  if (!is_float(left))
    return has_tensor_cores ? Unit{DType::int8, Gpu::warp, 16, 8, 32}
                            : Unit{.dtype = DType::int8, .depth = 16};
  if (has_tensor_cores && left == DType::float16 && right == DType::float16)
    return {DType::float16, Gpu::warp, 16, 8, 16};
  return gpu.tensor_cores == Gpu::TensorCores::tf32 ? Unit{DType::float32, Gpu::warp, 16, 8, 8} : Unit{};
}

std::vector<BlockTile> best_block_tiles(const Gpu& gpu, Unit unit, ProductSize size, bool is_copied) {
  std::multimap<double, BlockTile> rated;
  for (BlockTile tile : arrangements(gpu, unit)) {
    for (tile.depth = std::max<int64_t>(unit.depth * tile.slices, 8); tile.depth <= 256; tile.depth *= 2) {
      for (tile.stages = 2; tile.stages <= (is_copied ? 4 : 2); ++tile.stages) {
        const BlockTile banded = in_bands(gpu, tile);
        if (const double cycles = product_cycles(gpu, banded, size, is_copied); cycles < unusable)
          rated.emplace(cycles, banded);
      }
    }
  }

  // The model's favourites are much alike, so each shape of block has only a few places.
  constexpr size_t most_tiles = 96;
  constexpr int most_of_a_shape = 4;
  std::map<std::pair<int64_t, int64_t>, int> counts;
  std::vector<BlockTile> tiles;
  for (const auto& [cycles, tile] : rated) {
    if (tiles.size() < most_tiles && ++counts[{tile.rows(), tile.columns()}] <= most_of_a_shape)
      tiles.push_back(tile);
  }
  return tiles;
}

bool gains_from_early_start(const Gpu& gpu, int64_t flops, int64_t bytes) {
  const double cycles =
      std::max(real(flops) / flops_per_cycle, real(bytes) / memory_bytes_per_cycle) / real(gpu.processors);
  return gpu.has_early_starts() && cycles < 16 * launch_cycles;
}

int64_t choose_depth_parts(const Gpu& gpu, ProductSize size, int64_t divisible) {
  const auto cycles_with = [&](int64_t parts) {
    const ProductSize part{size.count * parts, size.rows, size.columns, size.depth / parts};
    const double sums =
        real(part.count) * real(size.rows) * real(size.columns) * real(size_of(DType::float32));
    const double adding = launch_cycles + 2 * sums / cached_bytes_per_cycle / real(gpu.processors);
    return product_cycles(gpu,
                          best_block_tiles(gpu, choose_unit(gpu, DType::float32, DType::float32), part,
                                           gpu.has_async_copies())
                              .front(),
                          part, gpu.has_async_copies()) +
           (parts > 1 ? adding : 0);
  };
  constexpr int64_t most_parts = 16;
  constexpr int64_t least_depth = 128;
  int64_t best = 1;
  for (int64_t parts = 2; parts <= most_parts && divisible % parts == 0 && size.depth / parts >= least_depth;
       parts *= 2) {
    if (cycles_with(parts) < 0.9 * cycles_with(best)) best = parts;
  }
  return best;
}

std::vector<AttentionTiles> best_attention_tiles(const Gpu& gpu, Unit unit, ProductSize scores,
                                                 int64_t value_width) {
  const int64_t threads = std::min<int64_t>(128, gpu.most_threads);
  const int64_t fewest_queries = std::max<int64_t>(unit.rows, 8);
  std::vector<AttentionTiles> fitting;
  std::vector<AttentionTiles> too_large;
  for (int64_t queries = std::min<int64_t>(64, threads); queries >= fewest_queries; queries /= 2) {
    const bool keeps_gpu_busy =
        real(scores.count) * real(pieces(scores.rows, queries)) >= real(gpu.processors);
    const bool is_too_tall =
        queries / 2 >= scores.rows ? queries > fewest_queries : queries > 16 && !keeps_gpu_busy;
    for (const int64_t keys : {64, 32, 16}) {
      const BlockTile first = covering_tile(unit, threads, queries, keys, scores.depth);
      const AttentionTiles tiles{first, covering_tile(unit, threads, queries, value_width, first.columns())};
      const bool fits_registers =
          sums_per_thread(first) <= 16 && sums_per_thread(tiles.mix) <= 32 &&
          first.columns() * std::max(first.depth, tiles.mix.columns()) <= 32 * threads;
      const bool is_too_long = keys > 16 && keys / 2 >= scores.columns;
      if (fits_registers && shared_bytes(tiles) <= gpu.shared_bytes)
        (is_too_tall || is_too_long ? too_large : fitting).push_back(tiles);
    }
  }
  if (!fitting.empty()) fitting.insert(fitting.end(), too_large.begin(), too_large.end());
  return fitting;
}

RowTeams choose_row_teams(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous) {
  const int64_t threads = block_threads(gpu);
  const int64_t filling =
      pieces(gpu.processors * 1024, std::max<int64_t>(rows, 1));  // threads a row that fill the GPU
  int64_t width = 0;
  if (is_contiguous) {
    width = std::min({std::max(filling, length / 4), length, threads});
  } else {
    constexpr int64_t rows_in_sector = 8;
    width = std::min({filling, length / 2, threads / std::min(rows_in_sector, power_of_two_from(rows))});
  }
  width = power_of_two_from(width);
  return {threads / width, width};
}

int64_t choose_row_parts(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous) {
  const int64_t loads = is_contiguous ? length / 4 : length;
  const RowTeams teams = choose_row_teams(gpu, rows, loads, is_contiguous);
  const int64_t blocks = std::max<int64_t>(pieces(rows, teams.rows), 1);
  const int64_t loads_per_thread = loads / teams.width;
  if (2 * blocks > gpu.processors || loads_per_thread < 32) return 1;
  return std::min(4 * gpu.processors / blocks, loads_per_thread / 4);
}

int64_t choose_block_size(const Gpu& gpu, int64_t threads_in_all) {
  return std::min(block_threads(gpu),
                  power_of_two_from(std::max<int64_t>(threads_in_all / gpu.processors, 64)));
}

}  // namespace ingot
