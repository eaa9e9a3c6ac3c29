#include "compiler/schedule/cpu/matmul/task_grid.hpp"

#include <optional>

namespace ingot {
namespace {

constexpr int busy_sums = 8;  // so many independent ones keep the multipliers busy

/// That takes code for tiles of every height. So the tiles must be few, and half of one as fast as a whole.
bool cuts_tiles(Expr blocks, Expr rows, Tile tile) {
  constexpr int64_t enough_tiles = 256;
  return tile.rows * tile.vectors >= 2 * busy_sums &&
         estimate(blocks * ceil_div(rows, tile.rows)) < enough_tiles;
}

}  // namespace

TaskGrid::TaskGrid(Code& code, const TaskShape& all, Expr block) : rows(all.rows), panels(all.panels) {
  const Shape shape{all.matrices, rows.count(), panels.count()};
  const Exprs indices = unflatten(block, shape);
  matrix = code.let_index("matrix", indices[0], shape[0]);
  rows.number = code.let_index("rows", indices[1], shape[1]);
  panels.number = code.let_index("panels", indices[2], shape[2]);
}

Expr steps_of(const Node& product, Expr depth) {
  constexpr int64_t bytes_per_step = 4;
  return is_float(product.definition.dtype()) ? depth : ceil_div(depth, bytes_per_step);
}

Expr block_cycles(Tile tile, Expr rows, Expr panels, Expr steps) {
  constexpr int64_t steps_to_finish = 8;
  // Reading a vector of weights from memory takes as long as multiplying it by about `lanes` rows.
  return panels * tile.vectors * (steps + steps_to_finish) * (rows + tile.lanes) / 2;
}

RowTasks::RowTasks(Expr blocks, Expr rows, Tile tile, Expr cycles)
    : tile_rows_(tile.rows),
      cuts_tiles_(cuts_tiles(blocks, rows, tile)),
      tasks_(cuts_tiles_ ? Workload{blocks, rows, cycles, ceil_div(busy_sums, Expr(tile.vectors))}
                         : Workload{blocks, ceil_div(rows, tile.rows), cycles}) {}

Piece RowTasks::sliced(Code& code, Piece rows, std::optional<Slice> units) const {
  if (!units) return rows;
  if (cuts_tiles_) {
    rows.slice = tasks_.scaled(code, *units, rows.length(), rows.size);
    return rows;
  }
  const Expr limit = rows.size + 1;
  const Expr tiles = code.let_index("tiles", ceil_div(rows.length(), tile_rows_), limit);
  const Slice taken = tasks_.scaled(code, *units, tiles, rows.size);
  const auto first_row = [&](Expr tile) {
    return tile * (rows.length() / tiles) + min(tile, rows.length() % tiles);
  };
  const Expr first = code.let_index("first", first_row(taken.first), limit);
  rows.slice = Slice{first, code.let_index("count", first_row(taken.first + taken.count) - first, limit)};
  rows.tile_rows = tile_rows_;
  return rows;
}

ProductTasks::ProductTasks(const TaskShape& blocks, Tile tile, Expr steps, bool has_packed_panels)
    : blocks_(blocks),
      cycles_(block_cycles(tile, blocks.rows.most(), blocks.panels.most(), steps)),
      by_rows_(blocks.count(), blocks.rows.most(), tile, cycles_) {
  const Expr rows = blocks.rows.most();
  const bool has_finer_rows =
      cuts_tiles(blocks.count(), rows, tile) && estimate(rows) > estimate(blocks.panels.most());
  // Staged one at a time, a panel would not last until the next block of rows.
  const bool stages_again = !has_packed_panels && blocks.rows.count()->bounds.high > 1;
  if (rows->bounds.high <= tile.rows && !has_finer_rows && !stages_again)
    by_panels_ = Tasks({blocks.count(), blocks.panels.most(), cycles_});
}

void ProductTasks::emit(Code& code, Expr task, const Visit& visit) const {
  tasks().emit(code, task, [&](Expr block, std::optional<Slice> units) {
    TaskGrid grid(code, blocks_, block);
    if (!by_panels_ || !units) {
      grid.rows = by_rows_.sliced(code, grid.rows, units);
      return visit(grid);
    }
    const Piece panels = grid.panels;
    const Slice taken = by_panels_->scaled(code, *units, panels.length(), panels.size);
    code.loop("panel", taken.count, [&](Expr slot) {
      grid.panels = {panels.total, 1,
                     code.let_index("panel", panels.start() + taken.first + slot, panels.total)};
      visit(grid);
    });
  });
}

}  // namespace ingot
