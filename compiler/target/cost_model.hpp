// The analytic model that picks the templates' parameters from shapes, registers and caches.
#pragma once

#include <cstdint>

#include "compiler/target/target.hpp"

namespace ingot {

/// The part of a product that is summed in registers.
struct Tile {
  int rows = 1;
  int vectors = 1;
  int lanes = 1;

  [[nodiscard]] int64_t columns() const { return int64_t{vectors} * lanes; }
};

inline constexpr int64_t most_rows_per_task = 256;
inline constexpr int64_t most_tasks = 64;
inline constexpr int most_tile_rows = 8;             // each row takes a general register for its address
inline constexpr double memory_bytes_per_cycle = 5;  // for each core, with all of them busy

/// About how large a kernel's products are.
struct ProductExtent {
  int64_t matrices = 1;
  int64_t rows = 1;     ///< of each
  int64_t columns = 1;  ///< of each group
  int64_t depth = 1;    ///< in steps of the micro-kernel
  int64_t groups = 1;
};

/// How a product is cut into tasks, and how each task walks its part. It holds for any number of rows, since
/// that may be known only at run time.
struct Blocking {
  Tile tile;
  int64_t fewest_rows = 1;  ///< that make a task worth its cost
  int64_t most_rows = 1;    ///< that stay in cache
  int64_t panels = 1;       ///< of a task, each one tile wide
  /// Whether a tile of rows meets all of the task's panels before the next tile starts, rather than the
  /// reverse.
  bool is_row_by_row = false;
};

/// For each width that a tile can have, the tallest.
std::vector<Tile> possible_tiles(const Target& target, int64_t rows, int64_t columns);
Tile choose_tile(const Target& target, int64_t rows, int64_t columns);

/// How many of a constant's `columns` are packed together, for this tile to read them.
int64_t strip_width(const Target& target, Tile tile, int64_t columns);

/// Cycles that one core takes for a product whose operands are in its caches.
double product_cycles(Tile tile, int64_t rows, int64_t columns, int64_t depth);

/// The cycles of some arithmetic on weights that come from memory, because the rest of the model has passed
/// through the caches since they were last used.
double with_cold_weights(double arithmetic, int64_t weight_bytes);

/// For steps that take four bytes of each operand.
Blocking choose_blocking(const Target& target, Tile tile, ProductExtent extent);

/// How many pixels of a row of `width` a depthwise convolution should sum at once.
int64_t choose_run(int64_t width, int64_t most);

/// The size of the equal pieces, none over `limit`, that `total` falls into.
int64_t even_piece(int64_t total, int64_t limit);

/// How many tasks to cut `cycles` of work into: one if waking other threads would not pay.
int64_t useful_tasks(double cycles);

}  // namespace ingot
