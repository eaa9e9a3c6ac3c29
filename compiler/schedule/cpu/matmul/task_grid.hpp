#pragma once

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

/// A kernel has a task for each matrix or image, piece of rows and piece of panels.
struct TaskShape {
  Expr matrices;
  Piece rows;
  Piece panels;

  [[nodiscard]] Expr count() const { return matrices * rows.count() * panels.count(); }
};

/// One of those tasks. Neighbouring ones, which run on the same thread, share their rows.
struct TaskGrid {
  TaskGrid(Code& code, const TaskShape& all) : TaskGrid(code, all, code.tasks(all.count())) {}

  TaskGrid(Code& code, const TaskShape& all, Expr task) : rows(all.rows), panels(all.panels) {
    const Shape shape{all.matrices, rows.count(), panels.count()};
    const Exprs indices = unflatten(task, shape);
    matrix = code.let_index("matrix", indices[0], shape[0]);
    rows.number = code.let_index("rows", indices[1], shape[1]);
    panels.number = code.let_index("panels", indices[2], shape[2]);
  }

  [[nodiscard]] Expr rows_key() const { return matrix * rows.count() + rows.number; }
  [[nodiscard]] Expr panels_key() const { return matrix * panels.count() + panels.number; }

  Expr matrix;
  Piece rows;
  Piece panels;
};

}  // namespace ingot
