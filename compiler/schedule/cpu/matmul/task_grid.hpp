#pragma once

#include <cstdint>
#include <functional>
#include <optional>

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

/// Tasks that cut blocks between their rows.
class RowTasks {
 public:
  /// A block has at most `rows`, and takes so many `cycles`.
  RowTasks(Expr blocks, Expr rows, Tile tile, Expr cycles);

  [[nodiscard]] const Tasks& tasks() const { return tasks_; }
  /// A block's `rows`, with the slice that some `units` stand for.
  [[nodiscard]] Piece sliced(Code& code, Piece rows, std::optional<Slice> units) const;

 private:
  int64_t tile_rows_;
  bool cuts_tiles_;  ///< otherwise a slice falls into the same tiles as it does in the whole
  Tasks tasks_;
};

/// The tasks of a product. They cut a block between its rows, or if it has just one tile of them, its panels.
class ProductTasks {
 public:
  using Visit = std::function<void(const TaskGrid&)>;

  ProductTasks(const TaskShape& blocks, Tile tile, Expr steps, bool has_packed_panels);

  [[nodiscard]] Expr count() const { return tasks().count(); }
  void emit(Code& code, Expr task, const Visit& visit) const;
  void emit(Code& code, const Visit& visit) const { emit(code, code.tasks(count()), visit); }

 private:
  [[nodiscard]] const Tasks& tasks() const { return by_panels_ ? *by_panels_ : by_rows_.tasks(); }

  TaskShape blocks_;
  Expr cycles_;
  RowTasks by_rows_;
  std::optional<Tasks> by_panels_;
};

}  // namespace ingot
