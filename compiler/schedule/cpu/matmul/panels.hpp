// The right operand of a product, as panels: packed when compiling if it is constant, and staged by each task
// otherwise. Columns past the end are zero, but in staged integers, where their sums do no harm.
#pragma once

#include "compiler/schedule/cpu/matmul/product.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// One or more matrices of the same size. Each group has panels of its own, one group after the other.
struct RightOperand {
  Expr groups = 1;
  Shape depth;
  Expr columns;
  std::function<Access(Expr group, const Exprs& k, Expr column)> element;
};

/// As [groups, depth..., columns], if it is a constant that can be packed.
std::optional<StridedConstant> constant_of(const Lowering& lowering, const RightOperand& operand);
/// Whether it is a constant that has been laid out for this tile already.
bool lies_in_panels(const Lowering& lowering, const RightOperand& operand, Tile tile);

/// Such a constant as panels, while compiling. Its depth is made of lines of `run` elements, each of which is
/// padded with zeros to a whole number of `step`s.
class ConstantPanels {
 public:
  ConstantPanels(StridedConstant source, int64_t width, int64_t run = 1, int64_t step = 1);

  [[nodiscard]] std::string key() const;
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t depth() const { return std::ssize(offsets_) / run_ * padded_run_; }
  [[nodiscard]] int64_t count() const { return source_.sizes[0] * ceil_div(source_.sizes.back(), width_); }

  /// As [depth][width]. Bytes are converted to `Element`, and floats must be of its size.
  template <class Element>
  [[nodiscard]] std::vector<Element> panel(int64_t number) const;

 private:
  StridedConstant source_;
  std::vector<int64_t> offsets_;  ///< of each element of the depth, without the padding
  int64_t width_;
  int64_t run_;
  int64_t padded_run_;
};

/// The operand's panels, if it is a constant of float32.
std::optional<ConstantPanels> float_panels(const Lowering& lowering, const RightOperand& operand,
                                           int64_t width);

/// Fills `staged` with `count` of the operand's panels from `first` on. `word` gives what it holds at each
/// place. `key` is the same for two tasks only if they need the same panels.
void stage_panels(Code& code, const RightOperand& operand, Tile tile, const PanelRun& staged, Expr first,
                  Expr count, Expr key,
                  const std::function<Expr(Expr group, const Exprs& k, Expr column)>& word);

/// Of floats.
class Panels {
 public:
  /// A task uses at most `most_panels` of them.
  Panels(Lowering& lowering, RightOperand operand, Tile tile, Expr most_panels);

  [[nodiscard]] Expr per_group() const { return ceil_div(operand_.columns, tile_.columns()); }

  /// Makes `count` panels from `first` ready, as for `stage_panels`.
  [[nodiscard]] PanelRun supply(Expr first, Expr count, Expr key) const;

 private:
  Lowering& lowering_;
  RightOperand operand_;
  Tile tile_;
  Buffer buffer_;
  int64_t strips_ = 1;
};

}  // namespace ingot
