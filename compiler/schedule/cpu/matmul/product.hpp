// The driver of every product: a block of rows times some panels of columns, a tile at a time.
//
//                      panel 0   panel 1
//     left operand   +---------+---------+     A panel is [depth][tile columns], contiguous. Each step of a
//       [row][k]     |  tile   |         |     loads one line of it, and broadcasts one element of each
//                    +---------+---------+     row, so the left operand can lie anywhere.
#pragma once

#include <optional>
#include <variant>

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/threads.hpp"
#include "compiler/target/cost_model.hpp"

namespace ingot {

/// One of the pieces that `total` is cut into. All have `size` elements but the last, which may have fewer.
struct Piece {
  Expr total;
  Expr size;
  Expr number = 0;
  std::optional<Slice> slice;  ///< if a task takes only some of its elements, which keep their numbers
  int64_t tile_rows = 0;       ///< if that slice is made of whole tiles with at most so many rows

  [[nodiscard]] Expr most() const { return min(total, size); }
  [[nodiscard]] Expr count() const { return ceil_div(total, size); }
  [[nodiscard]] Expr start() const { return number * size; }
  [[nodiscard]] Expr length() const {
    if (count() == 1) return total;
    return total % size == 0 ? size : min(size, total - start());
  }

  [[nodiscard]] Slice taken() const { return slice.value_or(Slice{0, length()}); }
  /// The number within the piece of the `i`-th element that is taken.
  [[nodiscard]] Expr nth_taken(Code& code, Expr i) const {
    return slice ? code.let_index("row", slice->first + i, size) : i;
  }
  void for_each_taken(Code& code, const Code::LoopBody& visit) const {
    code.loop("row", taken().count, [&](Expr i) { visit(nth_taken(code, i)); });
  }
  /// From a key for the whole piece, one for what is taken of it.
  [[nodiscard]] Expr key_of_taken(Expr key) const {
    return slice ? (key * (size + 1) + slice->first) * (size + 1) + slice->count : key;
  }
};

/// Consecutive panels of a buffer.
struct PanelRun {
  Buffer buffer;
  Shape depth;  ///< in steps of the micro-kernel, each of which has a line
  Expr first = 0;
  int64_t gap = 0;  ///< lines between one panel and the next
  /// A panel may be several strips, side by side. A line is then as wide as one of them.
  int64_t strips = 1;
  int64_t strip_lines = 0;  ///< from one strip of a panel to the next
  /// The panels may come in turn from several runs.
  int64_t runs = 1;
  int64_t run_distance = 0;     ///< in panels
  std::optional<DType> stored;  ///< of the factors, if the buffer's elements are whole words of them
  Expr first_line = 0;          ///< of each panel, if the depth is only a part of it
  /// If set, it gives each line's first element, and so lines may overlap, as the windows of an image do.
  std::function<Expr(Expr panel, const Exprs& k)> line_start;

  /// The offset of line `k` of one of them, in lines.
  [[nodiscard]] Expr line(Expr panel, const Exprs& k) const {
    return (first + panel % runs * run_distance + panel / runs) * (element_count(depth) + gap) + first_line +
           flatten(k, depth);
  }
  /// How many of the buffer's elements a line has.
  [[nodiscard]] int64_t line_size(const MicroKernel& kernel, Tile tile) const;
  /// The `vector`-th of a line, as the kernel's factors. Those of a second word follow all of the first.
  [[nodiscard]] Expr load(const MicroKernel& kernel, Tile tile, Expr panel, const Exprs& k,
                          int64_t vector) const;
  /// Weights come from memory; what a thread has staged is in its cache.
  [[nodiscard]] bool is_cold() const { return buffer.scope == Scope::input; }
};

/// An element of the left operand, for the task's `panel`. The last of `k` counts factors, not steps.
using LeftOperand = std::function<Expr(Expr row, Expr panel, const Exprs& k)>;

/// A second way to sum a tile of two vectors of floats: see paired.hpp. The vectors take turns. One pairs two
/// neighbouring terms while the other takes them plainly.
struct Pairing {
  static constexpr int lanes = 8;
  static constexpr int depth_step = 16;  ///< the depth is a multiple of it
  /// Every other pair of a vector is taken as -(a0 - b1) (a1 - b0), which adds the negated products, so that
  /// those of a row with no negative element do not pile up.
  static constexpr bool is_negated(size_t pair) { return pair / 2 % 2 == 1; }

  LeftOperand left;
  std::function<Expr(Expr first_row, int64_t height, Expr panel)> applies;
  /// The true sum, from that of the pairs.
  std::function<Expr(Expr sum, Expr row, Expr panel, int vector)> corrected;
};

/// Operands that a micro-kernel multiplies as they lie. A deep sum of floats is taken in blocks.
struct Factors {
  const MicroKernel* kernel = nullptr;
  LeftOperand left;
  PanelRun right;
  std::optional<Pairing> pairing;  ///< only for sums that start from zero
};

/// Where the total for the i-th of some rows and the j-th of some vectors lies.
using Totals = std::function<Expr(size_t i, size_t j)>;

/// A depth whose blocks each need more than steps, such as a scale. Its totals are float32.
struct DepthBlocks {
  Expr count;
  std::function<void(Expr block, const Exprs& rows, Expr panel, const Totals& totals)> add;
};

/// Takes a row's sums in a panel. `sum` gives the one in a column of the panel.
using Finish = std::function<void(Expr row, Expr panel, const std::function<Expr(Expr column)>& sum)>;

struct Epilogue {
  Finish finish;
  /// Whether the tallest tile of Factors has a copy of `finish` for each row, which reads the registers.
  bool is_in_registers = false;
  /// If set, it is called before a tile is summed, for each line of the cache that `finish` will meet.
  std::function<void(Expr row, Expr panel, int64_t column)> prefetch;
};

/// Where the first of a row's sums in a panel goes, with the others after it.
using RowPlace = std::function<Expr(Expr row, Expr panel)>;

struct Product {
  Tile tile;
  Piece rows;  ///< rows are numbered from 0 within it
  Expr panels = 1;
  bool is_row_by_row = false;
  std::variant<Factors, DepthBlocks> terms;
  std::variant<Epilogue, RowPlace> result;
  /// What a row's sums start from, for a vector of a panel's `columns`. Zero, unless it is set.
  std::function<Expr(Expr row, Expr panel, Expr columns)> initial;
  bool accumulates = false;  ///< whether the sums are added to what their RowPlace holds
  /// If set, it is called before each tile, which spreads what it asks of the caches over the whole product.
  std::function<void(Expr first_row, Expr panel)> prefetch;
};

inline constexpr int64_t floats_per_cache_line = 16;

/// At least `elements`, and an odd number of the cache's lines, so that such rows do not share its sets.
inline Expr skewed(Expr elements, DType dtype) {
  const int64_t line = 64 / size_of(dtype);
  return (ceil_div(elements, line) / 2 * 2 + 1) * line;
}

/// Where the target prefers size, the depth is not unrolled, and Factors with an Epilogue have one height of
/// tile: a lower one repeats its last row.
void emit_product(Code& code, const Target& target, const Product& product);

/// Visits, in vectors, the columns of a panel that lie below `columns`. It passes their index within the
/// panel.
void for_each_column(Code& code, Tile tile, Expr panel, Expr columns, const Code::LoopBody& visit);

}  // namespace ingot
