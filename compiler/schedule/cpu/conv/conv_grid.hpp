// A convolution as a product: its rows are the output's pixels, its columns the filters, and its depth the
// taps and channels.
#pragma once

#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/cpu/matmul/task_grid.hpp"

namespace ingot {

/// The weights, as a matrix for each group.
RightOperand filters_of(const Graph& graph, const Node& conv);

/// A task takes a band of one image's output rows, and some panels of filters.
class ConvGrid {
 public:
  ConvGrid(Lowering& lowering, const Stage& stage, const Blocking& blocking);

  [[nodiscard]] const TaskGrid& tasks() const { return tasks_; }
  /// The band's pixels, which are the rows of the task's product.
  [[nodiscard]] Piece pixels() const;
  [[nodiscard]] Exprs position_in_band(Expr pixel) const;
  /// The input's element under a tap, which must not lie in the padding.
  [[nodiscard]] Access source(Expr pixel, Expr channel, const Exprs& tap) const;
  /// Of the task's `slot`-th panel.
  [[nodiscard]] Expr group_of(Expr slot) const;

  // For an Epilogue.
  void finish(Expr pixel, Expr slot, const std::function<Expr(Expr)>& sum) const;
  void prefetch(Expr pixel, Expr slot, int64_t column) const;

 private:
  [[nodiscard]] Expr band_rows(const Blocking& blocking) const;
  [[nodiscard]] Exprs position_in_output(Expr pixel) const;
  [[nodiscard]] Expr panel_in_group(Expr slot) const;
  [[nodiscard]] Exprs point_at(Expr pixel, Expr slot, Expr column) const;

  Lowering& lowering_;
  const Stage& stage_;
  Tile tile_;
  const primitive::Conv& conv_ = *stage_.root().as<primitive::Conv>();
  Shape image_ = part_of(stage_.domain, 2);
  Expr row_pixels_ = element_count(part_of(image_, 1));
  Expr filters_ = stage_.domain[1] / conv_.groups;  ///< of a group
  Expr panels_per_group_ = ceil_div(filters_, tile_.columns());
  TaskGrid tasks_;
};

}  // namespace ingot
