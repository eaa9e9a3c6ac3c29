// A product of bytes on the register-tiled core: the choice of its form, and its operands in that form.
#pragma once

#include "compiler/schedule/cpu/matmul/integer/excess.hpp"
#include "compiler/schedule/cpu/matmul/integer/left_operand.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/target/integer_cost_model.hpp"

namespace ingot {

class IntegerProduct {
 public:
  /// `root` is the product's node, and has about `rows` rows. The first `line_axes` of the right operand's
  /// depth count the lines of the left one.
  IntegerProduct(Lowering& lowering, const Node& root, RightOperand right, size_t line_axes, int64_t rows);

  /// For a kernel that takes its tasks from `blocking`, and has this many such products.
  void tune_tasks(Expr matrices);
  [[nodiscard]] const Blocking& blocking() const { return blocking_; }
  /// What the left operand must be staged as, by `staged_as`.
  [[nodiscard]] DType left_type() const { return left_type_; }

  /// For a batch of products, whose tasks follow from the form: the right operand of this task's.
  void narrow_to(RightOperand right) { right_ = std::move(right); }

  /// Stages rows whose depth is one line.
  [[nodiscard]] LeftOperand staged(Piece rows, Expr key,
                                   const std::function<Access(Expr row, Expr k)>& element) const;

  /// Sums a task's rows and `panels`, and hands them to `finish` as a Product does. `panels_key` is the same
  /// for two tasks only if their panels are.
  void emit(const LeftOperand& left, Piece panels, Expr panels_key,
            const decltype(Product::finish)& finish) const;

 private:
  [[nodiscard]] ProductSize size_in(DotForm form) const;
  void take_form(DotForm form, const std::optional<StridedConstant>& constant);
  void take_octets_if_faster(const StridedConstant& constant);
  [[nodiscard]] Shape steps() const;
  [[nodiscard]] PanelRun packed_panels(Piece panels) const;
  [[nodiscard]] PanelRun staged_panels(Piece panels, Expr key) const;

  Lowering& lowering_;
  RightOperand right_;
  Shape lines_;
  Expr run_;  ///< the length of a line
  int64_t rows_;
  DType given_left_type_;
  DType right_type_;

  DotForm form_ = DotForm::pairs;
  Blocking blocking_;
  DType left_type_ = DType::int16;
  DType stored_type_ = DType::int16;  ///< of the right operand
  std::optional<ByteMatrix> matrix_;  ///< if the right operand is constant
  std::shared_ptr<const ExcessBatches> excess_;
};

}  // namespace ingot
