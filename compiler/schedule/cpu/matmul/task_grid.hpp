#pragma once

#include <cstdint>
#include <functional>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

/// The size of the equal pieces, none over `limit`, that `total` falls into.
inline Expr even_piece(Expr total, Expr limit) {
  return max(ceil_div(total, max(ceil_div(total, limit), 1)), 1);
}

/// For `count` products of `rows` rows each.
inline Expr rows_per_task(const Blocking& blocking, Expr count, Expr rows) {
  if (!blocking.is_row_by_row) return even_piece(rows, blocking.most_rows);
  return clamp(round_up(count * rows / most_tasks, blocking.tile.rows), blocking.fewest_rows,
               blocking.most_rows);
}

/// A kernel has a block for each matrix or image, piece of rows and piece of panels.
struct TaskShape {
  Expr matrices;
  Piece rows;
  Piece panels;

  [[nodiscard]] Expr count() const { return matrices * rows.count() * panels.count(); }
};

/// One of those blocks. Neighbouring ones, which run on the same thread, share their rows.
struct TaskGrid {
  TaskGrid(Code& code, const TaskShape& all, Expr block);

  [[nodiscard]] Expr rows_key() const { return matrix * rows.count() + rows.number; }
  [[nodiscard]] Expr panels_key() const { return matrix * panels.count() + panels.number; }

  Expr matrix;
  Piece rows;
  Piece panels;
};

/// About how many steps of a micro-kernel a `product` of this depth takes.
Expr steps_of(const Node& product, Expr depth);

/// Roughly, for a product whose depth takes so many `steps`.
Expr block_cycles(Tile tile, Expr rows, Expr panels, Expr steps);

/// `rows` with the slice that some `units` stand for. It falls into the same tiles as it does in the whole.
Piece with_tiles(Code& code, const Tasks& tasks, Slice units, Piece rows, int64_t tile_rows);

/// The tasks of a product. They cut a block between its tiles of rows, or if it has just one, its panels.
class ProductTasks {
 public:
  using Visit = std::function<void(const TaskGrid&)>;

  ProductTasks(const TaskShape& blocks, Tile tile, Expr steps);

  [[nodiscard]] Expr count() const { return tasks_.count(); }
  void emit(Code& code, Expr task, const Visit& visit) const;
  void emit(Code& code, const Visit& visit) const { emit(code, code.tasks(count()), visit); }

 private:
  TaskShape blocks_;
  int64_t tile_rows_;
  bool cuts_panels_;
  Tasks tasks_;
};

}  // namespace ingot
