// The figures are those that NVIDIA publishes for one multiprocessor of its recent GPUs, in cycles.
#include "compiler/target/gpu_cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <ranges>

#include "compiler/support/lab.hpp"

namespace ingot {
namespace {

constexpr int64_t usual_threads = 256;
constexpr double memory_latency = 600;
constexpr double cached_bytes_per_cycle = 24;
constexpr double memory_bytes_per_cycle = 12;
constexpr double flops_per_cycle = 256;
constexpr double launch_cycles = 3000;
constexpr double unusable = std::numeric_limits<double>::infinity();

int64_t pieces(int64_t total, int64_t size) { return (total + size - 1) / size; }
int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(least, 1)));
}
double real(int64_t count) { return static_cast<double>(count); }
int64_t block_threads(const Gpu& gpu) { return std::min(usual_threads, gpu.most_threads); }

int64_t operand_bytes(Unit unit, int64_t runs, int64_t length) {
  return runs * unit.stride(length) * size_of(unit.dtype);
}

int64_t stage_bytes(const BlockTile& tile) {
  const Unit unit = tile.unit;
  return operand_bytes(unit, tile.rows(), tile.depth) +
         (unit.takes_right_along_depth() ? operand_bytes(unit, tile.columns(), tile.depth)
                                         : operand_bytes(unit, tile.depth, tile.columns()));
}

/// Of both operands, in each step.
int64_t fetched_bytes(const BlockTile& tile) {
  return (tile.rows() + tile.columns()) * tile.depth * size_of(tile.unit.dtype);
}

struct Figures {
  double start = 2500;
  double mma = 3.2;
  double mma_issue = 0.5;
  double rounding = 2;
  double fma = 1.05;
  double lds_issue = 0.3;
  double lds = 2;
  double ldmatrix = 4;
  double copy_issue = 1.5;
  double fetch_issue = 5;
  double gather_issue = 5;
  double window_issue = 1;
  double cache_rate = 55;
  double cache_rate_all = 36;
  double memory_rate = 13;
  double latency = 700;
  double step_wait = 130;
  double round_wait = 30;
  double simt_round_wait = 20;
  double lone_warp = 0.3;
  double result = 0.12;
  double slice_result = 0.03;
  double band_wait = 200;
  double group_wait = 250;
  double block_start = 500;
  double sharp = 4;
  double overlap = 3;
  double fetch_wait = 200;
  double short_run = 0.3;
};
Figures figures = [] {
  Figures f;
  if (const char* text = std::getenv("LAB_FIGURES")) {
    char* next = const_cast<char*>(text);
    for (size_t i = 0; i < sizeof f / 8; ++i) reinterpret_cast<double*>(&f)[i] = std::strtod(next, &next);
  }
  return f;
}();

/// The time of things that go on side by side. The lower the `power`, the more they get in each other's way.
double overlapped(double power, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, power);
  return std::pow(sum, 1 / power);
}

int64_t registers_of(const BlockTile& tile, ProductTraits traits) {
  const int64_t fetched = pieces(fetched_bytes(tile) / 4, tile.threads());
  // A copy in the background takes no register but for its address.
  return tile.sums_per_thread() * (traits.is_summed_in_blocks ? 2 : 1) +
         (traits.is_copied ? fetched / 4 : fetched) +
         7 * (tile.tall + (tile.unit.takes_right_along_depth() ? tile.wide : pieces(tile.wide, 4))) + 28;
}

/// What one step of a block takes of a multiprocessor, while `active` of them share the cache.
double step_cycles(const BlockTile& tile, ProductSize size, ProductTraits traits, double active) {
  const Figures& f = figures;
  const Unit unit = tile.unit;
  const double rounds = real(tile.threads() * tile.rounds()) / Gpu::warp;
  const double units = rounds * real(tile.tall * tile.wide);
  const double reads = rounds * real(tile.tall + tile.wide);
  const double fetched = real(fetched_bytes(tile));
  const double left_share = real(tile.rows()) / real(tile.rows() + tile.columns());
  double per_load = traits.is_copied ? f.copy_issue : f.fetch_issue;
  if (traits.depth_run < size.depth)
    per_load += left_share * (traits.depth_run % tile.depth == 0 ? f.window_issue : f.gather_issue);
  const double loading = fetched / 512 * per_load;
  const double cache = fetched / std::min(f.cache_rate, f.cache_rate_all / active) *
                       (1 + f.short_run * std::max(0.0, 128 / real(tile.depth * size_of(unit.dtype)) - 1));
  if (!unit.is_on_tensor_cores())
    return overlapped(f.sharp,
                      {units * f.fma * (is_float(unit.dtype) ? 1 : 2) + reads * f.lds_issue + loading,
                       reads * f.lds + fetched / 128, cache});
  const double rounding = unit.is_tf32() ? rounds * real(tile.tall) * f.rounding : 0;
  return overlapped(f.sharp, {units * f.mma, units * f.mma_issue + rounding + loading,
                              reads * f.ldmatrix + fetched / 128, cache});
}

double product_cycles(const Gpu& gpu, const BlockTile& tile, ProductSize size, ProductTraits traits) {
  const Figures& f = figures;
  const int64_t registers = registers_of(tile, traits);
  if (tile.shared_bytes() > gpu.shared_bytes || registers > (gpu.has_warps() ? 245 : 180) ||
      (!gpu.has_warps() && tile.sums_per_thread() > 64))
    return unusable;
  const double blocks =
      real(size.count) * real(pieces(size.rows, tile.rows())) * real(pieces(size.columns, tile.columns()));
  const double turns = std::ceil(blocks / real(gpu.processors));
  const double steps = real(pieces(size.depth, tile.depth));
  const double resident =
      real(std::clamp<int64_t>(std::min(65536 / (registers * tile.threads()),
                                        gpu.shared_bytes * 19 / 8 / (tile.shared_bytes() + 1024)),
                               1, 8));

  const double step = step_cycles(tile, size, traits, std::clamp(blocks / real(gpu.processors), 0.01, 1.0));
  const double epilogue =
      real(tile.rows() * tile.columns()) * (f.result + f.slice_result * real(tile.slices));
  const double busy = steps * step + epilogue;
  const double slowed = 1 + f.lone_warp * 128 / real(tile.threads());
  const double own_step =
      step * slowed + f.step_wait +
      real(tile.rounds()) * (tile.unit.is_on_tensor_cores() ? f.round_wait : f.simt_round_wait);
  const double arrival =
      (f.latency + (traits.is_copied ? 0 : f.fetch_wait)) / real(std::max<int64_t>(tile.stages - 1, 1));
  const double groups = std::ceil(real(tile.sums_per_thread()) / real(tile.slices) / 32);
  const double alone = f.block_start + f.latency + own_step +
                       std::max(steps - 1, 0.0) * overlapped(f.sharp, {own_step, arrival}) +
                       epilogue * slowed + real(tile.bands) * f.band_wait + groups * f.group_wait;
  // Blocks that are resident together hide each other's waits, though never quite.
  const auto wave = [&](double together) {
    return together == 0 ? 0 : overlapped(f.overlap, {together * busy, alone});
  };
  const double waves = std::floor(turns / resident) * wave(resident) + wave(std::fmod(turns, resident));
  const double bytes =
      real(size.count) * real(size_of(tile.unit.dtype)) *
      (real(size.rows) * real(traits.depth_run + size.columns) + real(size.columns) * real(size.depth));
  return f.start + overlapped(f.sharp, {waves, bytes / f.memory_rate / real(gpu.processors)});
}

/// The ways to lay a block's workers over a tile, whatever its depth.
std::vector<BlockTile> arrangements(const Gpu& gpu, Unit unit, ProductSize size) {
  std::vector<BlockTile> tiles;
  const auto add = [&](const BlockTile& tile) {
    const bool stores_whole_sectors = tile.columns() % 8 == 0;
    const bool is_too_large = (tile.tall > 1 && tile.rows() / 2 >= size.rows) ||
                              (tile.wide > 1 && tile.columns() > 8 && tile.columns() / 2 >= size.columns);
    if (stores_whole_sectors && !is_too_large && tile.sums_per_thread() <= 128) tiles.push_back(tile);
  };
  for (int64_t threads = block_threads(gpu);
       threads >= std::min<int64_t>(gpu.has_warps() ? 128 : 256, gpu.most_threads); threads /= 2) {
    const int64_t workers = threads / unit.threads;
    for (int64_t down = 1; down <= workers; down *= 2) {
      for (int64_t across = 1; down * across <= workers; across *= 2) {
        for (int64_t tall = 1; tall <= 8; ++tall) {
          for (const int64_t wide : {1, 2, 3, 4, 6, 8, 12, 16})
            add({unit, down, across, tall, wide, workers / (down * across)});
        }
      }
    }
  }
  return tiles;
}

/// With the fewest bands that take little more memory than the operands, or else the most.
BlockTile in_bands(const Gpu& gpu, BlockTile tile) {
  const int64_t room = std::max(stage_bytes(tile) * tile.stages, gpu.shared_bytes * 3 / 8);
  while (tile.bands < tile.tall && (tile.tall % tile.bands != 0 || tile.shared_bytes() > room)) ++tile.bands;
  return tile;
}

using RatedTiles = std::multimap<double, BlockTile>;

/// Whether a step may be so deep.
bool has_room_for(const BlockTile& tile, int64_t depth, ProductSize size) {
  return depth <= 8 * tile.unit.depth * tile.slices && depth / 2 < size.depth;
}

RatedTiles rated_tiles(const Gpu& gpu, Unit unit, ProductSize size, ProductTraits traits) {
  const auto rate = [&](BlockTile tile, RatedTiles& rated) {
    if (tile.depth >= size.depth && traits.has_fixed_depth) tile.stages = 1;
    tile = in_bands(gpu, tile);
    const double cycles = product_cycles(gpu, tile, size, traits);
    if (cycles < unusable) rated.emplace(cycles, tile);
    return cycles < unusable;
  };
  const auto least_depth = [&](const BlockTile& tile) {
    return std::max<int64_t>(unit.depth * tile.slices, 8);
  };

  // Each arrangement is tried with one usual pipeline, and only the best of them with all.
  RatedTiles drafts;
  for (BlockTile tile : arrangements(gpu, unit, size)) {
    tile.depth = least_depth(tile);
    tile.stages = 2;
    while (tile.rounds() < 4 && has_room_for(tile, 2 * tile.depth, size)) tile.depth *= 2;
    while (!rate(tile, drafts) && tile.depth > least_depth(tile)) tile.depth /= 2;
  }
  const int64_t most_arrangements = lab("PICK", 0) ? 300 : 64;
  RatedTiles rated;
  for (BlockTile tile : drafts | std::views::values | std::views::take(most_arrangements)) {
    tile.depth = least_depth(tile);
    tile.bands = 1;
    do {
      const int64_t steps = pieces(size.depth, tile.depth);
      const int64_t most_stages = traits.is_copied && steps > 1 ? std::min<int64_t>(steps + 1, 6) : 2;
      for (tile.stages = 2; tile.stages <= most_stages; ++tile.stages) rate(tile, rated);
      tile.depth *= 2;
    } while (has_room_for(tile, tile.depth, size));
  }
  return rated;
}

/// `threads` laid over `rows` and at least `columns`.
BlockTile covering_tile(Unit unit, int64_t threads, int64_t rows, int64_t columns, int64_t depth) {
  const int64_t workers = threads / unit.threads;
  const int64_t down =
      unit.is_on_tensor_cores() ? workers : std::min({rows, std::max<int64_t>(workers / 16, 8), workers});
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

bool fits(const Gpu& gpu, const AttentionTiles& tiles) {
  const auto& [scores, mix] = tiles;
  const Unit unit = scores.unit;
  if (scores.tall == 0 || scores.columns() != mix.depth) return false;
  const int64_t queries = operand_bytes(unit, scores.rows(), scores.depth);
  const int64_t keys = operand_bytes(unit, scores.depth, scores.columns());
  const int64_t values = operand_bytes(unit, mix.depth, mix.columns());
  const int64_t sums = scores.sums_per_thread() + mix.sums_per_thread();
  constexpr int64_t row_totals = 2 << 10;
  if (unit.is_on_tensor_cores()) {
    const int64_t held = (queries + keys + values) / 4 / scores.threads();
    return scores.tall <= 2 && sums + held <= 200 &&
           queries + 2 * (keys + values) + row_totals <= gpu.shared_bytes;
  }
  const int64_t weights = operand_bytes(unit, mix.rows(), mix.depth);
  return scores.rows() <= scores.threads() && sums <= (gpu.has_warps() ? 96 : 48) &&
         scores.columns() * std::max(scores.depth, mix.columns()) <= 32 * scores.threads() &&
         queries + std::max(keys, values) + weights + row_totals <= gpu.shared_bytes;
}

double attention_cycles(const Gpu& gpu, const AttentionTiles& tiles, ProductSize size) {
  const auto& [scores, mix] = tiles;
  const double turns =
      std::ceil(real(size.count) * real(pieces(size.rows, scores.rows())) / real(gpu.processors));
  const double steps = real(pieces(size.columns, scores.columns()));
  const auto product = [](const BlockTile& tile) {
    const double units = real(tile.tall * tile.wide);
    const double lines = real(tile.tall + tile.wide);
    return real(tile.rounds()) *
           (tile.unit.is_on_tensor_cores() ? 9 * units + 6 * real(tile.wide) : 4 * units + 5 * lines);
  };
  const double loads = real(scores.columns() * (scores.depth + mix.columns()) * size_of(scores.unit.dtype)) /
                       real(scores.threads());
  const double warp = product(scores) + product(mix) + 12 * real(scores.sums_per_thread()) +
                      real(mix.sums_per_thread()) + loads / 2 + 60;
  const double busy = steps * warp * real(scores.threads()) / 128;
  const double alone = steps * (1.5 * warp + 300) + 2 * memory_latency;
  const double resident = std::max(
      1.0,
      std::floor(65536 / real((scores.sums_per_thread() + mix.sums_per_thread() + 80) * scores.threads())));
  return std::max(turns * busy, std::ceil(turns / resident) * alone);
}

}  // namespace

int64_t Unit::deepest_plain_sum() const {
  if (!is_float(dtype)) return INT64_MAX;
  return is_on_tensor_cores() ? 1 << 15 : 1 << 13;
}

// A thread reads 16 bytes at a time, and runs that lie an odd number of such pieces apart start in different
// banks. Tensor cores need no room for that: see SharedTile.
int64_t Unit::stride(int64_t length) const {
  return is_on_tensor_cores() ? length : (pieces(length, depth) | 1) * depth;
}

Unit choose_unit(const Gpu& gpu, DType left, DType right) {
  const auto on_tensor_cores = [](DType dtype) {
    return Unit{dtype, Gpu::warp, 16, 16, 32 / size_of(dtype)};
  };
  const bool has_tensor_cores = gpu.tensor_cores != Gpu::TensorCores::none;
  if (!is_float(left))
    return has_tensor_cores ? on_tensor_cores(DType::int8) : Unit{.dtype = DType::int8, .depth = 16};
  if (has_tensor_cores && left == DType::float16 && right == DType::float16)
    return on_tensor_cores(DType::float16);
  return gpu.tensor_cores == Gpu::TensorCores::tf32 ? on_tensor_cores(DType::float32) : Unit{};
}

int64_t BlockTile::shared_bytes() const {
  return std::max(stage_bytes(*this) * stages,
                  slices * rows() / bands * band_stride() * size_of(unit.sum_type()));
}

std::vector<BlockTile> best_block_tiles(const Gpu& gpu, Unit unit, ProductSize size, ProductTraits traits) {
  // The model's favourites are much alike, so each shape of block has only a few places.
  constexpr size_t most_tiles = 96;
  constexpr int most_of_a_shape = 4;
  std::map<std::pair<int64_t, int64_t>, int> counts;
  std::vector<BlockTile> tiles;
  const RatedTiles rated = rated_tiles(gpu, unit, size, traits);
  if (const long pick = lab("PICK", 0)) {
    std::mt19937 random(pick * 7919 + size.rows * 31 + size.columns * 17 + size.depth);
    double best = unusable;
    for (const auto& [cycles, tile] : rated) {
      const double noisy =
          std::log(cycles) + std::normal_distribution<double>(0, lab("NOISE", 20) / 100.0)(random) * 0.7;
      if (noisy < best) best = noisy, tiles = {tile};
    }
    return tiles;
  }
  for (const auto& [cycles, tile] : rated) {
    if (tiles.size() < most_tiles && ++counts[{tile.rows(), tile.columns()}] <= most_of_a_shape)
      tiles.push_back(tile);
  }
  return tiles;
}

bool gains_from_early_start(const Gpu& gpu, int64_t flops, int64_t bytes) {
  const double cycles =
      std::max(real(flops) / flops_per_cycle, real(bytes) / memory_bytes_per_cycle) / real(gpu.processors);
  return gpu.has_early_starts() &&
         (lab("EARLY", 2) == 2 || (lab("EARLY", 2) == 1 && cycles < 16 * launch_cycles));
}

int64_t choose_depth_parts(const Gpu& gpu, Unit unit, ProductSize size, int64_t divisible) {
  const auto cycles_with = [&](int64_t parts) {
    const ProductSize part{size.count * parts, size.rows, size.columns, size.depth / parts};
    const double sums =
        real(part.count) * real(size.rows) * real(size.columns) * real(size_of(DType::float32));
    const double adding = real(lab("SPLIT", 2000)) + 2 * sums / cached_bytes_per_cycle / real(gpu.processors);
    const ProductTraits traits{.is_copied = gpu.has_async_copies(), .depth_run = part.depth};
    return rated_tiles(gpu, unit, part, traits).begin()->first + (parts > 1 ? adding : 0);
  };
  constexpr int64_t most_parts = 16;
  constexpr int64_t least_depth = 128;
  constexpr int64_t results_that_fill_a_processor = 128 * 128;
  if (real(size.count) * real(size.rows) * real(size.columns) >=
      real(gpu.processors * results_that_fill_a_processor))
    return 1;
  int64_t best = 1;
  double least = unusable;
  for (int64_t parts = 2; parts <= most_parts && divisible % parts == 0 && size.depth / parts >= least_depth;
       parts *= 2) {
    if (parts == 2) least = cycles_with(1);
    if (const double cycles = cycles_with(parts); cycles < 0.97 * least) {
      best = parts;
      least = cycles;
    }
  }
  return best;
}

std::vector<AttentionTiles> best_attention_tiles(const Gpu& gpu, Unit unit, ProductSize scores,
                                                 int64_t value_width) {
  std::multimap<double, AttentionTiles> rated;
  const int64_t usual = std::min<int64_t>(128, gpu.most_threads);
  for (int64_t threads = gpu.has_warps() ? 32 : usual; threads <= (gpu.has_warps() ? 256 : usual);
       threads *= 2) {
    for (int64_t queries = 8; queries <= 128; queries *= 2) {
      for (const int64_t keys : {16, 32, 64, 128}) {
        const AttentionTiles tiles{covering_tile(unit, threads, queries, keys, scores.depth),
                                   covering_tile(unit, threads, queries, value_width, keys)};
        if (fits(gpu, tiles)) rated.emplace(attention_cycles(gpu, tiles, scores), tiles);
      }
    }
  }
  if (rated.empty() && unit.is_on_tensor_cores()) return best_attention_tiles(gpu, {}, scores, value_width);
  std::vector<AttentionTiles> best;
  for (const auto& [cycles, tiles] : rated) best.push_back(tiles);
  return best;
}

RowTeams choose_row_teams(const Gpu& gpu, int64_t rows, int64_t length, int lanes, bool is_contiguous) {
  const int64_t threads = block_threads(gpu);
  const int64_t filling = pieces(gpu.processors * lab("ROWFILL", 512),
                                 std::max<int64_t>(rows, 1));  // threads a row that fill the GPU
  int64_t width = 0;
  if (is_contiguous) {
    width = std::min({std::max(filling, pieces(length, lab("ROWKEEP", 32))), length / lanes, threads});
  } else {
    const int64_t rows_in_sector = lab("ROWSECTOR", 16);
    width = std::min({filling, length / 2, threads / std::min(rows_in_sector, power_of_two_from(rows))});
  }
  width = power_of_two_from(width);
  return {threads / width, width};
}

int64_t choose_row_parts(const Gpu& gpu, int64_t rows, int64_t length, bool is_contiguous) {
  const int64_t loads = is_contiguous ? length / 4 : length;
  const RowTeams teams = choose_row_teams(gpu, rows, length, is_contiguous ? 4 : 1, is_contiguous);
  const int64_t blocks = std::max<int64_t>(pieces(rows, teams.rows), 1);
  const int64_t loads_per_thread = loads / teams.width;
  const int64_t most_loads = lab("ROWLOADS", 32);
  if (blocks > 2 * gpu.processors || loads_per_thread < most_loads) return 1;
  return std::min(8 * gpu.processors / blocks, loads_per_thread / 8);
}

int64_t choose_block_size(const Gpu& gpu, int64_t threads_in_all) {
  return std::min(block_threads(gpu),
                  power_of_two_from(std::max<int64_t>(threads_in_all / gpu.processors, 64)));
}

}  // namespace ingot
