#include "compiler/schedule/cpu/matmul/knobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

Tile tuned_tile(Choices& choices, const std::string& knob, const Target& target, int64_t rows,
                int64_t columns, std::optional<Tile> usual) {
  if (!usual) usual = choose_tile(target, rows, columns);
  // The model of the registers is good enough to rule the others out.
  const double most_cycles = 1.35 * product_cycles(*usual, rows, columns, 1);
  std::vector options{*usual};
  for (const Tile tallest : possible_tiles(target, rows, columns)) {
    for (Tile tile = tallest; tile.rows >= std::max(tallest.rows - 2, 1); --tile.rows) {
      if (product_cycles(tile, rows, columns, 1) <= most_cycles) options.push_back(tile);
    }
  }
  return choices.one_of(knob, options,
                        [](Tile tile) { return fmt::format("{}x{}", tile.rows, tile.columns()); });
}

bool has_short_epilogue(const Stage& stage) {
  int64_t operations = 0;
  for (const Member& member : std::span(stage.members).subspan(1))
    operations += operation_count(member.node->definition);
  return operations <= 6;
}

bool finishes_in_registers(Choices& choices, const Stage& stage, int64_t depth) {
  // A longer epilogue needs the registers, and after a deeper product the gain is not worth the code.
  return has_short_epilogue(stage) && depth <= 512 && choices.flag("finishes_in_registers", depth <= 192);
}

bool prefetches_results(Choices& choices) { return choices.flag("prefetches_results", true); }

Expr tuned_task_rows(Choices& choices, Expr usual, int64_t most, std::vector<int64_t> suggestions) {
  const int64_t rows = choices.count("task_rows", estimate(usual), most, std::move(suggestions));
  return rows == estimate(usual) ? usual : rows;
}

std::vector<int64_t> piece_sizes(int64_t total, int64_t unit) {
  std::vector<int64_t> sizes;
  for (const int64_t pieces : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256})
    sizes.push_back(std::min(round_up(ceil_div(total, pieces), unit), total));
  return sizes;
}

Blocking tuned_tasks(Choices& choices, Blocking blocking, ProductExtent extent) {
  const Tile tile = blocking.tile;
  const int64_t rows = std::max<int64_t>(extent.rows, 1);
  const int64_t panels = std::max<int64_t>(ceil_div(extent.columns, tile.columns()), 1) * extent.groups;
  const int64_t usual_rows = std::min(estimate(rows_per_task(blocking, extent.matrices, rows)), rows);
  if (rows > tile.rows && panels > 1) {
    const bool is_row_by_row = choices.flag("row_by_row", blocking.is_row_by_row);
    if (is_row_by_row != blocking.is_row_by_row)
      blocking = {tile, usual_rows, usual_rows, blocking.panels, is_row_by_row};
  }
  constexpr int64_t most_rows = 4 * most_rows_per_task;
  const int64_t task_rows =
      choices.count("task_rows", usual_rows, std::min(rows, most_rows), piece_sizes(rows, tile.rows));
  if (task_rows != usual_rows) blocking.fewest_rows = blocking.most_rows = task_rows;
  blocking.panels = choices.count("task_panels", blocking.panels, panels, piece_sizes(panels));
  return blocking;
}

Blocking tuned_blocking(Choices& choices, const Target& target, ProductExtent extent,
                        std::optional<Tile> usual) {
  const int64_t rows = std::clamp<int64_t>(extent.rows, 1, most_rows_per_task);
  const Tile tile = tuned_tile(choices, "tile", target, rows, extent.columns, usual);
  return tuned_tasks(choices, choose_blocking(target, tile, extent), extent);
}

}  // namespace ingot
