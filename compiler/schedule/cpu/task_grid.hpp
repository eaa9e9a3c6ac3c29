#pragma once

#include "compiler/schedule/cpu/tiles.hpp"

namespace ingot {

/// A kernel's tasks, one for each matrix or image, piece of rows and piece of panels.
struct TaskGrid {
  /// Neighbouring tasks run on the same thread. They share their rows, or their panels if
  /// `splits_panels_first`.
  TaskGrid(Code& code, Expr matrices, Piece all_rows, Piece all_panels, bool splits_panels_first = false)
      : rows(all_rows), panels(all_panels) {
    Piece& outer = splits_panels_first ? panels : rows;
    Piece& inner = splits_panels_first ? rows : panels;
    const Shape shape{matrices, outer.count(), inner.count()};
    const Exprs indices = unflatten(code.tasks(element_count(shape)), shape);
    matrix = code.let_index("matrix", indices[0], shape[0]);
    outer.number = code.let_index("outer", indices[1], shape[1]);
    inner.number = code.let_index("inner", indices[2], shape[2]);
  }

  [[nodiscard]] Expr rows_key() const { return matrix * rows.count() + rows.number; }
  [[nodiscard]] Expr panels_key() const { return matrix * panels.count() + panels.number; }

  Expr matrix;
  Piece rows;
  Piece panels;
};

}  // namespace ingot
