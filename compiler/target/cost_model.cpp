#include "compiler/target/cost_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ingot {
namespace {

// Cores of the last decade agree on these.
constexpr double fmas_per_cycle = 2;
constexpr double loads_per_cycle = 2;
constexpr double fma_latency = 4;
constexpr double shortest_task_cycles = 4000;
constexpr int64_t float_bytes = 4;

constexpr int64_t piece_count(int64_t total, int64_t piece) { return (total + piece - 1) / piece; }

/// Only the last strip is padded, so a tile of several must not run over the end.
bool fits_strips(const Target& target, int64_t width, int64_t columns) {
  const int64_t strip = target.strip_columns;
  if (strip == 0 || width == strip) return true;
  return target.joins_strips && width % strip == 0 && piece_count(columns, strip) * strip % width == 0;
}

/// Where size matters, weights are padded by one part in 32 at most, beyond what a vector or a strip needs.
bool pads_too_much(const Target& target, Tile tile, int64_t columns) {
  const auto padded = [&](int64_t width) { return piece_count(columns, width) * width; };
  return target.prefers_size && target.strip_columns == 0 &&
         32 * (padded(tile.columns()) - padded(tile.lanes)) > columns;
}

}  // namespace

double with_cold_weights(double arithmetic, int64_t weight_bytes) {
  const double memory = static_cast<double>(weight_bytes) / memory_bytes_per_cycle;
  return std::max(arithmetic, memory) + 0.25 * std::min(arithmetic, memory);
}

int64_t even_piece(int64_t total, int64_t limit) {
  total = std::max<int64_t>(total, 1);
  return piece_count(total, piece_count(total, std::max<int64_t>(limit, 1)));
}

double product_cycles(Tile tile, int64_t rows, int64_t columns, int64_t depth) {
  const auto row_tiles = static_cast<double>(piece_count(std::max<int64_t>(rows, 1), tile.rows));
  const double height = static_cast<double>(rows) / row_tiles;
  // A tile needs some slack over the latency and the load ports to keep the multipliers busy.
  const double step = std::max({height * tile.vectors / fmas_per_cycle,
                                1.1 * (height + tile.vectors) / loads_per_cycle, 1.2 * fma_latency});
  return step * row_tiles * static_cast<double>(piece_count(columns, tile.columns())) *
         static_cast<double>(depth);
}

std::vector<Tile> possible_tiles(const Target& target, int64_t rows, int64_t columns) {
  std::vector<Tile> tiles;
  for (int vectors = 1; vectors <= 8; ++vectors) {
    // Beside the sums, a step holds one row of the panel and one broadcast value; one row needs no panel.
    const int fitting = (target.registers - vectors - 1) / vectors;
    // A strip may be one vector, whose sums need more rows to keep the multipliers busy.
    const int height =
        std::min(fitting, target.strip_columns == target.lanes && vectors == 1 ? 12 : most_tile_rows);
    const Tile tile{static_cast<int>(std::clamp<int64_t>(rows, 1, std::max(height, 1))), vectors,
                    target.lanes};
    if (fits_strips(target, tile.columns(), columns)) tiles.push_back(tile);
  }
  return tiles;
}

int64_t strip_width(const Target& target, Tile tile, int64_t columns) {
  return target.strip_columns != 0 && fits_strips(target, tile.columns(), columns) ? target.strip_columns
                                                                                   : tile.columns();
}

Tile choose_tile(const Target& target, int64_t rows, int64_t columns) {
  Tile best;
  double fewest_cycles = INFINITY;
  for (const Tile tile : possible_tiles(target, rows, columns)) {
    if (pads_too_much(target, tile, columns)) continue;
    // Loads cost a little even while the multipliers set the pace: another thread may share the core. Of
    // tiles that are otherwise equal the taller one wins, since it reads the panels less often.
    constexpr double cycles_per_load = 0.05;
    const int64_t loads =
        (rows + piece_count(rows, tile.rows) * tile.vectors) * piece_count(columns, tile.columns());
    const double cycles =
        product_cycles(tile, rows, columns, 1) + cycles_per_load * static_cast<double>(loads);
    if (cycles < 0.995 * fewest_cycles) {
      fewest_cycles = cycles;
      best = tile;
    }
  }
  return best;
}

int64_t useful_tasks(double cycles) {
  if (cycles < 3 * shortest_task_cycles) return 1;
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::min<double>(cycles / shortest_task_cycles, most_tasks))));
}

Blocking choose_blocking(const Target& target, Tile tile, ProductExtent extent) {
  const int64_t rows = std::clamp<int64_t>(extent.rows, 1, most_rows_per_task);
  const int64_t depth = std::max<int64_t>(extent.depth, 1);
  const int64_t columns = extent.columns;
  const int64_t groups = extent.groups;
  const int64_t panels = std::max<int64_t>(piece_count(columns, tile.columns()), 1) * groups;
  const auto cycles_for = [&](int64_t some_rows) {
    return static_cast<double>(groups) * product_cycles(tile, some_rows, columns, depth);
  };

  // Small weights stay in cache, so rows stream past them and results are written in order.
  const int64_t fitting_lines = target.l2_bytes / 4 / (depth * float_bytes);
  if (panels * tile.columns() <= fitting_lines && rows >= int64_t{4} * tile.rows) {
    const auto fewest_tiles =
        static_cast<int64_t>(std::ceil(shortest_task_cycles / std::max(cycles_for(tile.rows), 1.0)));
    const int64_t most_tiles = std::max(fitting_lines / tile.rows, fewest_tiles);
    return {tile, fewest_tiles * tile.rows, most_tiles * tile.rows, panels, true};
  }
  // Otherwise a block of rows stays in cache, and the panels stream past it. Unless the weights dwarf the
  // rows, they are the better operand to read again: threads then leave each other's rows alone.
  const int64_t weight_bytes = panels * tile.columns() * depth * float_bytes;
  int64_t blocks = 1;
  if (4 * rows >= columns * groups && rows >= int64_t{8} * tile.rows && weight_bytes <= 8 * target.l2_bytes)
    blocks = 2 * piece_count(rows, 2 * std::max<int64_t>(2 * fitting_lines, 36));
  const int64_t most_rows =
      blocks == 1 ? most_rows_per_task : piece_count(rows, blocks * tile.rows) * tile.rows;
  const int64_t tasks = useful_tasks(with_cold_weights(cycles_for(rows), weight_bytes));
  return {tile, 1, most_rows, even_piece(panels, panels / tasks), false};
}

int64_t choose_run(int64_t width, int64_t most) {
  // The last run is summed whole, however little of it is wanted, and each costs a little of its own.
  const auto half_steps = [&](int64_t run) { return piece_count(width, run) * (2 * run + 3); };
  int64_t best = 1;
  for (int64_t run = 2; run <= std::min(width, most); ++run) {
    if (half_steps(run) <= half_steps(best)) best = run;
  }
  return best;
}

}  // namespace ingot
