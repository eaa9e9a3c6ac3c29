// Products of a few rows by constant weights, as each step of a decoder makes. They are bound by memory, so
// they read several distant panels at once (see Streams). The weights lie as they do for many rows, and a
// kernel whose rows are a free dimension chooses its way on each call.
#pragma once

#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/target/weight_streams.hpp"

namespace ingot {

/// For a kernel that streams up to `most_rows`: how it takes more rows in such tiles.
Blocking blocking_beside_streams(Lowering& lowering, const Matrices& matrices, Tile tile, int64_t most_rows);

class FewRows {
 public:
  /// A column of the weights takes `column_bytes`.
  FewRows(Lowering& lowering, const Matrices& matrices, Tile tile, int64_t column_bytes, int64_t most_rows);

  [[nodiscard]] Piece rows() const { return {rows_, matrices_.rows.as_integer().value_or(most_rows_)}; }

  /// The kernel's tasks: those of `stream` if the rows are few, and otherwise those of `take_tiles`.
  void emit_or_tiles(const Blocking& blocking, const Code::LoopBody& stream,
                     const std::function<void(const TaskGrid&)>& take_tiles) const;

  /// A task whose right operand is all panels of a constant of floats.
  void stream(Expr task, const Factors& factors);
  /// Any other. `add` gets some panels, and adds their products with all rows to the zeroed sums.
  void stream(Expr task, const std::function<void(const Exprs& panels)>& add, const Finish& finish);
  /// Where a vector of a row's sums lies. The vectors of all of those panels are numbered in turn.
  [[nodiscard]] Expr sums(Expr row, Expr vector) const;

 private:
  /// The panels at one place of `ways` runs, from `first_way` on.
  void stream_at(Expr place, Expr first_way, int64_t ways, const std::function<void(const Exprs&)>& add,
                 const Finish& finish) const;

  Lowering& lowering_;
  const Matrices& matrices_;
  Tile tile_;
  int64_t panels_;
  Streams streams_;
  int64_t most_rows_;
  Expr rows_;
  Tasks tasks_;  ///< a block has some places along the runs, and each run is a unit
  Buffer sums_;
};

}  // namespace ingot
