// Products of a few rows by constant weights, as each step of a decoder makes. They are bound by memory, so
// they read several distant panels at once (see Streams). The weights lie as they do for many rows, and a
// kernel whose rows are a free dimension chooses its way on each call.
#pragma once

#include "compiler/schedule/cpu/matmul/task_grid.hpp"
#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"
#include "compiler/target/weight_streams.hpp"

namespace ingot {

/// Whether `rows` is at most `most`. It is false outright if only a size of 0 would make it so.
Expr are_few(Expr rows, int64_t most);

/// One way to compute a kernel's result.
struct Route {
  Expr tasks;
  Code::LoopBody emit;  ///< is given the task
};
void emit_either(Code& code, Expr condition, const Route& if_true, const Route& if_false);

class FewRows {
 public:
  FewRows(Lowering& lowering, const Stage& stage, const Matrices& matrices, Tile tile, int64_t panel_bytes,
          int64_t most_rows);

  [[nodiscard]] Expr tasks() const { return streams_.tasks; }
  [[nodiscard]] Piece rows() const { return {rows_, most_rows_}; }

  /// Sees a row's sums in one panel before the epilogue does. `sum` gives the place of each.
  using Review = std::function<void(Expr row, Expr panel, const std::function<Expr(Expr)>& sum)>;

  /// `add` gets some panels, and adds their products with all rows to the sums. These start at zero.
  void emit(Expr task, const std::function<void(const Exprs& panels)>& add, const Review& review = {});
  /// Where a vector of a row's sums lies. The vectors of all of those panels are numbered in turn.
  [[nodiscard]] Expr sums(Expr row, Expr vector) const;

 private:
  Lowering& lowering_;
  const Stage& stage_;
  const Matrices& matrices_;
  Tile tile_;
  int64_t panels_;
  Streams streams_;
  int64_t most_rows_;
  Expr rows_;
  Buffer sums_;
};

/// The task, for a product whose right operand is all panels of a constant of floats.
void stream_floats(Code& code, FewRows& few, Expr task, const Product& product);

}  // namespace ingot
