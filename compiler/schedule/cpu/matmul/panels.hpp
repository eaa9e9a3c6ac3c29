// The right operand of a product, as panels: packed when compiling if it is constant, and staged by each task
// otherwise. A panel's columns past the end are zero.
#pragma once

#include "compiler/schedule/cpu/matmul/tiles.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// One or more matrices of the same size. Each group has panels of its own, one group after the other.
struct RightOperand {
  Expr groups = 1;
  Shape depth;
  Expr columns;
  std::function<Access(Expr group, const Exprs& k, Expr column)> element;
};

/// What it is stored as, if it is a constant that can be packed: float32, or a 16-bit float.
std::optional<DType> constant_type(const Lowering& lowering, const RightOperand& operand);
/// Whether it is a constant that has been laid out for this tile already.
bool lies_in_panels(const Lowering& lowering, const RightOperand& operand, Tile tile);

class Panels {
 public:
  /// A task uses at most `most_panels` of them.
  Panels(Lowering& lowering, RightOperand operand, Tile tile, Expr most_panels);

  [[nodiscard]] Expr per_group() const { return ceil_div(operand_.columns, tile_.columns()); }

  /// Makes `count` panels from `first` ready. `key` is the same for two tasks
  /// only if they need the same panels.
  [[nodiscard]] PanelRun supply(Expr first, Expr count, Expr key) const;

 private:
  Lowering& lowering_;
  RightOperand operand_;
  Tile tile_;
  Buffer buffer_;
  int64_t strips_ = 1;
};

}  // namespace ingot
