#pragma once

#include "compiler/schedule/cpu/matmul/tiles.hpp"

namespace ingot {

/// A task's rows of the left operand of an integer product, in scratch memory. A row's depth is made of
/// lines, each of them contiguous. What follows a line is read too, and multiplied by zero.
struct LeftOperand {
  /// How many elements the buffer must have after its last line.
  static constexpr int64_t slack = 16;

  Piece rows;
  Expr key;  ///< the same for two tasks only if their rows are
  /// The first element of a line, for the panel at `slot` among the task's.
  std::function<Expr(Expr row, Expr slot, const Exprs& line)> start;
};

}  // namespace ingot
