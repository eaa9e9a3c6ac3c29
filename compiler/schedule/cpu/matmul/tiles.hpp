// The register-tiled core of every product: a block of rows times some panels of columns.
//
//                      panel 0   panel 1
//     left operand   +---------+---------+     A panel is [depth][tile columns], contiguous. Each step of a
//       [row][k]     |  tile   |         |     loads one line of it, and broadcasts one element of each
//                    +---------+---------+     row, so the left operand can lie anywhere.
#pragma once

#include <functional>

#include "compiler/ir/loop/code.hpp"
#include "compiler/target/cost_model.hpp"

namespace ingot {

/// One of the pieces that `total` is cut into. All have `size` elements but the last, which may have fewer.
struct Piece {
  Expr total;
  Expr size;
  Expr number = 0;

  [[nodiscard]] Expr count() const { return ceil_div(total, size); }
  [[nodiscard]] Expr start() const { return number * size; }
  [[nodiscard]] Expr length() const {
    if (count() == 1) return total;
    return total % size == 0 ? size : min(size, total - start());
  }
};

/// Consecutive panels of a buffer.
struct PanelRun {
  Buffer buffer;
  Shape depth;
  Expr first = 0;
  Expr count = 1;
  int64_t per_column = 1;  ///< how many of the buffer's elements a line has for each column
  int64_t gap = 0;         ///< lines between one panel and the next
  /// A panel may be several strips, side by side. A line is then as wide as one of them.
  int64_t strips = 1;
  int64_t strip_lines = 0;  ///< from one strip of a panel to the next
  /// The panels may come in turn from several runs, each with its share of `count`.
  int64_t runs = 1;
  int64_t run_distance = 0;  ///< in panels

  /// The offset of line `k` of one of them, in lines.
  [[nodiscard]] Expr line(Expr panel, const Exprs& k) const {
    return (first + panel % runs * run_distance + panel / runs) * (element_count(depth) + gap) +
           flatten(k, depth);
  }
  /// Weights come from memory; what a thread has staged is in its cache.
  [[nodiscard]] bool is_cold() const { return buffer.scope == Scope::input; }
};

/// One step along the depth of one tile.
struct TileStep {
  Exprs sums;  ///< the variables, row by row
  Expr first_row;
  Expr panel;
  Exprs k;
  Expr line;  ///< the first element of the panel's line
};

struct Product {
  Tile tile;
  Piece rows;  ///< rows are numbered from 0 within it
  bool is_row_by_row = false;
  /// Whether the tallest tile has a copy of `finish` for each row, which takes the sums from their registers.
  bool finishes_in_registers = false;

  std::function<Expr(Expr row, Expr panel, const Exprs& k)> left;
  PanelRun right;
  /// If set, the sums are int32, and this adds to them in place of `left`.
  std::function<void(const TileStep&)> integer_step;
  /// Takes the place of those, but for the count of panels. It writes a tile's sums, row by row.
  std::function<void(Expr first_row, int64_t height, Expr panel, const Buffer& sums)> sum_tile;

  /// Either where the first of a row's sums in a panel goes, with the others after it,
  std::function<Expr(Expr row, Expr panel)> destination;
  /// or what to do with them. `sum` gives the one in a column of the panel.
  std::function<void(Expr row, Expr panel, const std::function<Expr(Expr)>& sum)> finish;
  /// If set, it is called before a tile is summed, for each line of the cache that `finish` will meet.
  std::function<void(Expr row, Expr panel, int64_t column)> prefetch;
};

inline constexpr int64_t floats_per_cache_line = 16;

/// `lanes` consecutive elements of a buffer, from `distance` after `place` on.
Expr vector_at(Expr place, Expr distance, int64_t lanes);

void emit_product(Code& code, const Product& product);

/// Visits, in vectors, the columns of a panel that lie below `columns`. It passes their index within the
/// panel.
void for_each_column(Code& code, Tile tile, Expr panel, Expr columns, const Code::LoopBody& visit);

}  // namespace ingot
