#pragma once

#include <functional>

#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// Writes the code of a binary heap of positions, in a routine's scratch memory. Taking the first k of n
/// costs O(n + k log n), so it serves both to sort and to select.
class Heap {
 public:
  /// Whether the first position comes out before the second. It must be a total order, and may emit code.
  using Precedes = std::function<Expr(Expr, Expr)>;

  /// Holds the positions below `count` that `admits`.
  Heap(Code& code, Expr count, Precedes precedes, const std::function<Expr(Expr)>& admits = {});

  [[nodiscard]] Expr is_empty() const { return size_ <= 0; }
  /// Removes the first position and gives it. The heap must not be empty.
  Expr pop();

 private:
  /// Puts `item` at `start`, or as far below it as it belongs.
  void sink(Expr item, Expr start);

  Code* code_;
  Precedes precedes_;
  Buffer items_;
  Expr size_;
};

}  // namespace ingot
