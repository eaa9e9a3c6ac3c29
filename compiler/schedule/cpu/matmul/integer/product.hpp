// A product of bytes: the choice of its micro-kernel, and its operands as that takes them.
#pragma once

#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"
#include "compiler/schedule/cpu/matmul/integer/excess.hpp"
#include "compiler/schedule/cpu/matmul/staged_rows.hpp"

namespace ingot {

/// The int32 sum of each column, times `factor`.
PackedWeights column_sums(const ConstantPanels& matrix, int32_t factor);

/// The panels in `dtype`, with each column's factors for a step of `kernel` together.
Buffer packed_in_words(Lowering& lowering, const ConstantPanels& matrix, const MicroKernel& kernel,
                       DType dtype);

/// A row's depth is made of lines, each of them contiguous in scratch memory. What follows a line is read
/// too, and multiplied by zero.
class IntegerProduct {
 public:
  /// How many elements the left operand's buffer must have after its last line.
  static constexpr int64_t slack = 16;

  /// `root` is the product's node, and has about `rows` rows. The first `line_axes` of the right operand's
  /// depth count the lines of the left one. If they are taken apart, the right operand must be constant, and
  /// each line of it counts as a panel, as in `ConstantPanels`.
  IntegerProduct(Lowering& lowering, const Node& root, RightOperand right, size_t line_axes, int64_t rows,
                 bool takes_lines_apart = false);

  /// For a kernel that takes its tasks from `blocking`, and has this many such products.
  void tune_tasks(Expr matrices);
  [[nodiscard]] const Blocking& blocking() const { return blocking_; }
  /// What the left operand must be staged as, by `staged_as`.
  [[nodiscard]] DType left_type() const { return left_type_; }

  /// For a batch of products, whose tasks follow from the micro-kernel: the right operand of this task's.
  void narrow_to(RightOperand right) { right_ = std::move(right); }

  /// Stages rows whose depth is one line.
  [[nodiscard]] StagedRows staged(Piece rows, Expr key, const RowElement& element) const;

  /// Sums a task's rows and `panels`. `panels_key` is the same
  /// for two tasks only if their panels are.
  void emit(const StagedRows& left, Piece panels, Expr panels_key, const Finish& finish) const;

 private:
  [[nodiscard]] ProductExtent size(int64_t matrices = 1) const;
  void take(const MicroKernel& kernel, const std::optional<StridedConstant>& constant);
  void take_if_faster(const MicroKernel& saturating, const StridedConstant& constant, int64_t fewest_rows);
  [[nodiscard]] Shape steps() const;
  [[nodiscard]] PanelRun packed_panels(Piece panels) const;
  [[nodiscard]] PanelRun staged_panels(Piece panels, Expr key) const;

  Lowering& lowering_;
  RightOperand right_;
  Shape lines_;
  int64_t parts_;  ///< how many lines are taken apart, or 1
  Expr run_;       ///< the length of a line
  int64_t rows_;
  DType given_left_type_;
  DType right_type_;

  const MicroKernel* kernel_ = nullptr;
  Blocking blocking_;
  DType left_type_ = DType::int16;
  DType stored_type_ = DType::int16;      ///< of the right operand
  std::optional<ConstantPanels> matrix_;  ///< if the right operand is constant
  std::shared_ptr<const ExcessBatches> excess_;
};

}  // namespace ingot
