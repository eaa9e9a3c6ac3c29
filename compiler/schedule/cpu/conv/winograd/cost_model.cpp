#include "compiler/schedule/cpu/conv/winograd/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr int64_t word_bytes = 4;
constexpr int64_t most_tiles = 66;  // of a task
constexpr int64_t most_scratch_bytes = 16 << 20;
constexpr int64_t most_gathered_depth = 32;
constexpr int64_t largest_guess = 1 << 16;  // of a free size
constexpr int64_t least_wide_dilation = 8;
constexpr double cycles_to_start = 5000;  // its code and its scratch memory are larger, and cold

constexpr double real(int64_t count) { return static_cast<double>(count); }

int64_t words_of(const WinogradProblem& problem) {
  return ceil_div(problem.channels, problem.kernel->depth());
}

/// Of one tile, once they are transformed.
int64_t input_bytes(const WinogradProblem& problem, const Tiling& tiling) {
  return tiling.count(&TiledAxis::points) * tiling.count(&TiledAxis::parts) * words_of(problem) * word_bytes;
}

/// Those of a convolution with usual sizes, and one image unless their number is fixed.
struct Counts {
  int64_t outputs = 1;
  int64_t tiles = 1;
};

Counts counts_of(const WinogradProblem& problem, const Tiling& tiling) {
  const int64_t images = problem.images.as_integer().value_or(1);
  Counts counts{images, images};
  for (TiledAxis axis : tiling.axes) {
    Expr& positions = axis.window.positions;
    const int64_t dilation = axis.window.dilation;
    // Tiles that suit small sub-images gain on large ones too, but not the reverse.
    const bool is_cut_small =
        may_be_mostly_padding(axis.window) && modest_size(positions, tiling.axes.size()) < 8 * dilation;
    // The last digits of a guess mean nothing, and real sizes are mostly round.
    const uint64_t guess = std::clamp<int64_t>(estimate(positions), 1, largest_guess);
    if (!positions.is(Op::constant))
      positions = is_cut_small ? Expr(3 * dilation) : std::bit_floor(guess + guess / 2);
    counts.outputs *= estimate(positions);
    counts.tiles *= estimate(axis.tiles());
  }
  return counts;
}

/// For one vector of a tile's values, along all axes: a load, a store, and arithmetic that grows with the
/// line.
double transform_cycles(const Tiling& tiling) {
  double cycles = 0;
  for (const size_t axis : tiling.transformed_axes())
    cycles += 0.6 + 0.15 * static_cast<double>(tiling.axes[axis].inputs());
  return cycles;
}

/// The cycles that a tiling must save, beside those that it takes, to make up for its rounding. That leaves
/// more tiles to the plain sum, and each layer of a deep model may amplify it.
double price_of_errors(const WinogradProblem& problem, const Tiling& tiling, double cycles) {
  constexpr double share_per_growth = 0.003;
  constexpr int64_t harmless_layers = 16;
  constexpr double layers_per_doubling = 8;
  constexpr double most_doublings = 5;
  // More than the error of F(4,3) along two axes must pay well, which it cannot in a small or narrow layer.
  constexpr double usual_growth = 5;
  constexpr double cycles_per_growth = 15000;
  constexpr double share_per_excess = 0.006;
  if (!is_float(problem.kernel->sums)) return 0;
  const double growth = tiling.error_growth();
  const double doublings = real(problem.layers_after - harmless_layers) / layers_per_doubling;
  return cycles * share_per_growth * growth * std::exp2(std::clamp(doublings, 0.0, most_doublings)) +
         (cycles_per_growth + share_per_excess * cycles) * std::max(growth - usual_growth, 0.0);
}

/// The same for the bytes that packed filters add to the library. They save a tenth of the time at best, and
/// are up to seven times as large, so those of a large layer must save much.
double price_of_size(const WinogradProblem& problem, int64_t bytes) {
  constexpr double cycles_per_byte = 0.07;
  constexpr double cycles_per_further_byte = 1;
  constexpr int64_t few_weights = 640 << 10;
  return cycles_per_byte * real(bytes) +
         cycles_per_further_byte * real(std::max<int64_t>(bytes - few_weights * problem.weight_bytes, 0));
}

/// For one tile, with its guard.
double input_cycles(const Target& target, const WinogradProblem& problem, const Tiling& tiling,
                    const WinogradBlocking& blocking) {
  const int64_t lanes = blocking.tile.lanes;
  const int64_t words = words_of(problem);
  const int64_t parts = tiling.count(&TiledAxis::parts);
  // Gathering four elements takes as long as transforming a vector.
  const int64_t vectors = blocking.gathers_parts ? ceil_div(parts * words, lanes) + parts * words / 4
                                                 : parts * ceil_div(words, lanes);
  const double to_move = blocking.tiles * input_bytes(problem, tiling) > target.l2_bytes ? 5 : 2.5;
  return real(tiling.count(&TiledAxis::inputs) * vectors) * (transform_cycles(tiling) + to_move) +
         real(tiling.count(&TiledAxis::patch)) * 5 + 100;
}

/// For a block of so many tiles, with the staging of its filters.
double multiplying_cycles(const WinogradProblem& problem, const WinogradPlan& plan,
                          const WinogradBlocking& blocking, double tiles) {
  constexpr double shortest_step = 4.4;  // the latency of a multiply-add, and some slack
  constexpr double steps_per_pass = 2;   // that starting and storing a tile of sums are worth
  const MicroKernel& kernel = *problem.kernel;
  const Tile tile = blocking.tile;
  const auto step = [&](double rows) { return std::max(rows * tile.vectors * kernel.cycles, shortest_step); };
  const double passes = std::ceil(tiles / tile.rows);
  const double height = std::floor(tiles / passes);
  const double taller = tiles - height * passes;
  const int64_t steps = plan.packs_filters ? plan.tiling.count(&TiledAxis::parts) * words_of(problem)
                                           : blocking.chunk / kernel.depth();
  const double to_multiply =
      (taller * step(height + 1) + (passes - taller) * step(height)) * (1 + steps_per_pass / real(steps));
  const double to_stage = plan.packs_filters ? 0 : tile.vectors * (is_float(kernel.sums) ? 1.9 : 1.4);
  return (to_multiply + to_stage) *
         real(products_per_tile(plan) * words_of(problem) * ceil_div(problem.filters, tile.columns()));
}

}  // namespace

Target target_for(const Target& target, const WinogradProblem& problem, const WinogradPlan& plan) {
  const Target seen = problem.kernel->seen_by_tiles(target);
  return plan.packs_filters && is_float(problem.kernel->sums) ? seen : with_one_strip(seen);
}

int64_t usual_rows(const WinogradProblem& problem, const WinogradPlan& plan) {
  // Even a few tiles should not take wide panels of filters that must stay in the first-level cache.
  const auto tiles = plan.tiling.tiles(problem.images).as_integer();
  return plan.packs_filters && tiles ? *tiles : most_rows_per_task;
}

Expr tiles_per_task(const WinogradProblem& problem, Expr tiles, const WinogradBlocking& blocking) {
  // Threads that share a block both transform its inputs, which is worse unless the filters outnumber them.
  const Expr blocks = max(ceil_div(tiles, blocking.tiles), 1);
  const Expr is_halved = tiles > std::max<int64_t>(problem.filters / 4, int64_t{4} * blocking.tile.rows);
  return clamp(ceil_div(tiles, blocks + select(is_halved, blocks % 2, 0)), 1, blocking.tiles);
}

WinogradBlocking choose_winograd_blocking(const Target& target, const WinogradProblem& problem,
                                          const WinogradPlan& plan, Tile tile) {
  const int64_t parts = plan.tiling.count(&TiledAxis::parts);
  const int64_t tile_bytes = input_bytes(problem, plan.tiling);
  WinogradBlocking blocking{tile};
  blocking.gathers_parts = plan.packs_filters && is_float(problem.kernel->sums) &&
                           problem.channels < tile.lanes && parts * problem.channels <= most_gathered_depth;

  // A few tiles keep their inputs and products in cache. But each block of them reads all of the filters
  // again, and may have to transform them.
  const bool has_small_filters = tile_bytes * problem.filters <= 2 * target.l2_bytes;
  const int64_t wanted = !plan.packs_filters      ? most_tiles
                         : blocking.gathers_parts ? tile.rows
                                                  : tile.rows * (has_small_filters ? 2 : 5);
  const int64_t limit = std::clamp<int64_t>(most_scratch_bytes / tile_bytes, tile.rows, wanted);
  blocking.tiles = limit / tile.rows * tile.rows;
  const int64_t usual_tiles =
      estimate(tiles_per_task(problem, counts_of(problem, plan.tiling).tiles, blocking));
  if (plan.tiling.tiles(problem.images).is(Op::constant)) blocking.tiles = usual_tiles;

  const int64_t panels = ceil_div(problem.filters, tile.columns());
  const bool has_many_tiles = usual_tiles > int64_t{3} * tile.rows;
  if (panels % 2 == 0 && panels >= 8 && usual_tiles * tile_bytes > target.l2_bytes / 2 &&
      (plan.packs_filters || has_many_tiles))
    blocking.joint_panels = 2;
  // Short chunks are cheaper to stage, and long ones to multiply.
  if (!plan.packs_filters)
    blocking.chunk = std::min<int64_t>(has_many_tiles ? 64 : 16, words_of(problem)) * problem.kernel->depth();
  return blocking;
}

int64_t products_per_tile(const WinogradPlan& plan) {
  return plan.tiling.count([&](const TiledAxis& axis) {
    int64_t products = axis.parts * axis.points();
    for (int64_t part = 0; !plan.packs_filters && part < axis.parts; ++part)
      products -= axis.offset(part, axis.part_taps() - 1) < axis.taps ? 0 : 1;
    return products;
  });
}

bool may_be_mostly_padding(const WindowAxis& axis) {
  return !axis.positions.is(Op::constant) && axis.size != 1 && axis.dilation >= least_wide_dilation;
}

double winograd_cycles_per_output(const Target& whole_target, const WinogradProblem& problem,
                                  const WinogradPlan& plan) {
  const Target target = target_for(whole_target, problem, plan);
  const Tile tile = choose_tile(target, usual_rows(problem, plan), problem.filters);
  const WinogradBlocking blocking = choose_winograd_blocking(target, problem, plan, tile);
  const Counts counts = counts_of(problem, plan.tiling);
  const int64_t tiles = counts.tiles;
  const int64_t blocks = ceil_div(tiles, estimate(tiles_per_task(problem, tiles, blocking)));

  const int64_t kernels = problem.channels * problem.filters;
  const int64_t packed_bytes = products_per_tile(plan) * kernels * size_of(problem.kernel->factors);
  const int64_t plain_bytes = plan.tiling.count(&TiledAxis::taps) * kernels * problem.weight_bytes;
  const double products = with_cold_weights(
      real(blocks) * multiplying_cycles(problem, plan, blocking, real(tiles) / real(blocks)),
      plan.packs_filters ? packed_bytes : plain_bytes);
  // Of an odd number of blocks, two threads both transform one.
  const double inputs =
      input_cycles(target, problem, plan.tiling, blocking) * (1 + real(blocks % 2) / real(blocks));
  const double outputs =
      real(ceil_div(problem.filters, tile.columns()) * tile.vectors) *
      (real(plan.tiling.count(&TiledAxis::points)) * (transform_cycles(plan.tiling) + 0.5) + 10);

  const double cycles = products + real(tiles) * (inputs + outputs) + cycles_to_start;
  const double price = price_of_errors(problem, plan.tiling, cycles) +
                       (plan.packs_filters ? price_of_size(problem, packed_bytes) : 0);
  return (cycles + price) / real(counts.outputs);
}

}  // namespace ingot
