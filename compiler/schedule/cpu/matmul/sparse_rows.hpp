// A product that leaves out the zeros of its left operand, as half or more of it are after a ReLU.
//
// The zeros of two rows lie in different places, so there are no tiles. One row keeps a dozen vectors of
// sums, and takes a step for each entry of its list of nonzeros. Each multiply-add then loads its own
// weights, so the depth is cut into blocks whose weights stay in the first cache while all rows pass.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/schedule/cpu/matmul/panels.hpp"

namespace ingot {

class SparseRows {
 public:
  static constexpr int64_t most_columns = 96;  ///< whose sums a row keeps in registers
  static constexpr int64_t fewest_rows = 48;   ///< to pay for bringing a block's weights in

  /// Whether a product of about so many `rows` of `left` may gain, and its weights are certainly finite.
  static bool suits(const Lowering& lowering, ValueId left, int64_t rows, const RightOperand& right);
  /// How many of `panels` a row takes at once.
  static int64_t panels_at_once(Tile tile, int64_t panels);

  /// Looks at a sample of the rows, and lists them if they are sparse enough to pay for that over so many
  /// `columns`. `key` is the same for two tasks only if their rows are.
  SparseRows(Lowering& lowering, Piece rows, int64_t depth, Expr key, int64_t columns,
             const std::function<Expr(Expr row, Expr k)>& element);

  /// Whether they are listed, which depends on the data.
  [[nodiscard]] Expr are_listed() const { return is_listed_[0]; }

  /// As `emit_product` for the task's `panels`.
  void multiply(Tile tile, const PanelRun& right, Piece panels, const Epilogue& epilogue) const;

 private:
  [[nodiscard]] Expr line_of(Expr block, Expr row) const { return block * rows_.size + row; }
  void list(Expr line, const Buffer& table) const;
  void multiply_some(Tile tile, const PanelRun& right, Expr first, int64_t count,
                     const Epilogue& epilogue) const;

  Code& code_;
  const MicroKernel& kernel_;
  Piece rows_;
  int64_t blocks_;
  Buffer is_listed_;
  // For each line, which is one block of one row:
  Buffer values_;  ///< all of its elements
  Buffer lists_;   ///< where those that are not zero lie
  Buffer counts_;  ///< how many those are
};

}  // namespace ingot
