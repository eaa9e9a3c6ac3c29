// The right operand of a product, as panels: packed when compiling if it is constant, and staged by each task
// otherwise. Columns past the end are zero where it is packed. In staged panels, their sums do no harm.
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

  /// Makes each line a panel of its own. Those of one panel follow each other.
  void take_lines_apart() { parts_ = std::ssize(offsets_) / run_; }

  [[nodiscard]] std::string key() const;
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t depth() const { return std::ssize(offsets_) / run_ / parts_ * padded_run_; }
  [[nodiscard]] int64_t count() const {
    return source_.sizes[0] * ceil_div(source_.sizes.back(), width_) * parts_;
  }

  /// As [depth][width]. Bytes are converted to `Element`, and floats must be of its size.
  template <class Element>
  [[nodiscard]] std::vector<Element> panel(int64_t number) const;

 private:
  StridedConstant source_;
  std::vector<int64_t> offsets_;  ///< of each element of the depth, without the padding
  int64_t width_;
  int64_t run_;
  int64_t padded_run_;
  int64_t parts_ = 1;  ///< of a whole panel
};

/// The operand's panels, if it is a constant of float32.
std::optional<ConstantPanels> float_panels(const Lowering& lowering, const RightOperand& operand,
                                           int64_t width);

/// Fills `staged` with `count` of the operand's panels from `first` on. `word` gives what it holds at each
/// place. `key` is the same for two tasks only if they need the same panels.
void stage_panels(Code& code, const RightOperand& operand, Tile tile, const PanelRun& staged, Expr first,
                  Expr count, Expr key,
                  const std::function<Expr(Expr group, const Exprs& k, Expr column)>& word);

/// Of floats or wide integers.
class Panels {
 public:
  /// A task uses at most `most_panels` of them.
  Panels(Lowering& lowering, RightOperand operand, Tile tile, Expr most_panels, DType dtype = DType::float32);

  [[nodiscard]] Expr per_group() const { return ceil_div(operand_.columns, tile_.columns()); }

  /// Makes `count` panels from `first` ready, as for `stage_panels`.
  [[nodiscard]] PanelRun supply(Expr first, Expr count, Expr key) const;

 private:
  /// Whether its columns run along the depth in memory, rather than its lines along the columns.
  [[nodiscard]] bool is_transposed() const;
  [[nodiscard]] Expr read(Expr group, const Exprs& k, Expr column) const;
  void stage_transposed_panels(const PanelRun& staged, Expr first, Expr count) const;

  Lowering& lowering_;
  RightOperand operand_;
  Tile tile_;
  Buffer buffer_;
  int64_t strips_ = 1;
};

}  // namespace ingot
