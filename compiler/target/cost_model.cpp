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

/// Only the last strip is padded, so a tile of several must not run over the end.
bool fits_strips(const Target& target, int64_t width, int64_t columns) {
  const int64_t strip = target.strip_columns;
  if (strip == 0 || width == strip) return true;
  return target.joins_strips && width % strip == 0 && piece_count(columns, strip) * strip % width == 0;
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

Blocking choose_blocking(const Target& target, int64_t rows, int64_t columns, int64_t depth, int64_t groups) {
  const Tile tile = choose_tile(target, std::clamp<int64_t>(rows, 1, most_rows_per_task), columns);
  return choose_blocking(target, tile, rows, columns, depth, groups);
}

Blocking choose_blocking(const Target& target, Tile tile, int64_t rows, int64_t columns, int64_t depth,
                         int64_t groups) {
  rows = std::clamp<int64_t>(rows, 1, most_rows_per_task);
  depth = std::max<int64_t>(depth, 1);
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

int choose_winograd_side(const Target& target, int64_t images, int64_t height, int64_t width,
                         int64_t channels, int64_t filters, bool are_filters_ready) {
  if (std::min(channels, filters) < target.lanes) return 0;
  const auto cycles_of = [&](int64_t products, int64_t rows) {
    const int64_t filter_bytes = are_filters_ready ? products * float_bytes : 9 * float_bytes / 2;
    return with_cold_weights(
        product_cycles(choose_tile(target, rows, filters), rows, filters, channels * products),
        filter_bytes * channels * filters);
  };
  int best = 0;
  double fewest_cycles = 0.9 * cycles_of(9, images * height * width);
  for (const int side : {2, 4}) {
    constexpr double cycles_per_transformed_vector = 4;
    const int64_t points = int64_t{side + 2} * (side + 2);
    const int64_t tiles = images * piece_count(height, side) * piece_count(width, side);
    double cycles =
        cycles_of(points, tiles) + cycles_per_transformed_vector * static_cast<double>(points * tiles) *
                                       static_cast<double>(piece_count(channels + filters, target.lanes));
    if (!are_filters_ready) {
      const int64_t blocks = piece_count(
          tiles,
          choose_winograd_blocking(target, choose_tile(target, tiles, filters), tiles, channels, points)
              .most_rows);
      cycles += cycles_per_transformed_vector *
                static_cast<double>(blocks * points * channels * piece_count(filters, target.lanes));
    }
    if (cycles < fewest_cycles) {
      fewest_cycles = cycles;
      best = side;
    }
  }
  return best;
}

Blocking choose_winograd_blocking(const Target& target, Tile tile, int64_t tiles, int64_t channels,
                                  int64_t points) {
  Blocking blocking{tile};
  // The transformed inputs should stay in cache, but each block of tiles reads all of the filters again.
  const int64_t fitting = target.l2_bytes / 2 / (points * channels * float_bytes);
  blocking.most_rows = even_piece(
      tiles, std::clamp<int64_t>(fitting, int64_t{5} * blocking.tile.rows, int64_t{8} * blocking.tile.rows));
  return blocking;
}

}  // namespace ingot
