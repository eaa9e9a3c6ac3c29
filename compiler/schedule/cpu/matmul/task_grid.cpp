#include "compiler/schedule/cpu/matmul/task_grid.hpp"

#include <optional>

namespace ingot {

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

Piece with_tiles(Code& code, const Tasks& tasks, Slice units, Piece rows, int64_t tile_rows) {
  const Expr limit = rows.size + 1;
  const Expr tiles = code.let_index("tiles", ceil_div(rows.length(), tile_rows), limit);
  const Slice taken = tasks.scaled(code, units, tiles, rows.size);
  const auto first_row = [&](Expr tile) {
    return tile * (rows.length() / tiles) + min(tile, rows.length() % tiles);
  };
  const Expr first = code.let_index("first", first_row(taken.first), limit);
  rows.slice = Slice{first, code.let_index("count", first_row(taken.first + taken.count) - first, limit)};
  rows.tile_rows = tile_rows;
  return rows;
}

ProductTasks::ProductTasks(const TaskShape& blocks, Tile tile, Expr steps)
    : blocks_(blocks),
      tile_rows_(tile.rows),
      cuts_panels_(blocks.rows.most()->bounds.high <= tile.rows),
      tasks_({blocks.count(), cuts_panels_ ? blocks.panels.most() : ceil_div(blocks.rows.most(), tile.rows),
              block_cycles(tile, blocks.rows.most(), blocks.panels.most(), steps)}) {}

void ProductTasks::emit(Code& code, Expr task, const Visit& visit) const {
  tasks_.emit(code, task, [&](Expr block, std::optional<Slice> units) {
    TaskGrid grid(code, blocks_, block);
    if (!units) return visit(grid);
    if (!cuts_panels_) {
      grid.rows = with_tiles(code, tasks_, *units, grid.rows, tile_rows_);
      return visit(grid);
    }
    const Piece panels = grid.panels;
    const Slice taken = tasks_.scaled(code, *units, panels.length(), panels.size);
    code.loop("panel", taken.count, [&](Expr slot) {
      grid.panels = {panels.total, 1,
                     code.let_index("panel", panels.start() + taken.first + slot, panels.total)};
      visit(grid);
    });
  });
}

}  // namespace ingot
