// A convolution as a product: its rows are the output's pixels, its columns the filters, and its depth the
// taps and channels.
#pragma once

#include <optional>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/cpu/matmul/task_grid.hpp"

namespace ingot {

/// The weights, as a matrix for each group.
RightOperand filters_of(const Graph& graph, const Node& conv);

/// As `unflatten`, but the pixel may lie past the first axis's end.
Exprs position_in(const Shape& image, Expr pixel);

/// A block has a box of one image's output, and some panels of filters. The box is some whole rows or planes,
/// or a part of one. A task may take only some tiles of its pixels.
class ConvGrid {
 public:
  ConvGrid(Lowering& lowering, const Stage& stage, const Blocking& blocking);

  /// Gives the kernel its tasks. All that follows describes the block that `body` is at.
  void for_each_slice(const Code::Body& body);

  /// Its `rows` count the boxes.
  [[nodiscard]] const TaskGrid& tasks() const { return *tasks_; }
  [[nodiscard]] const Box& box() const { return box_; }
  /// The box's pixels, which are the rows of the task's product.
  [[nodiscard]] const Piece& pixels() const { return pixels_; }
  [[nodiscard]] Exprs position_in_box(Expr pixel) const { return position_in(sizes_, pixel); }
  [[nodiscard]] Expr pixel_at(const Exprs& position_in_box) const { return flatten(position_in_box, sizes_); }
  /// The input's element under a tap, which must not lie in the padding.
  [[nodiscard]] Access source(Expr pixel, Expr channel, const Exprs& tap) const;
  /// Of the task's `slot`-th panel.
  [[nodiscard]] Expr group_of(Expr slot) const;

  /// For an Epilogue.
  void finish(Expr pixel, Expr slot, const std::function<Expr(Expr)>& sum) const;
  /// The task's whole product of floats, with its epilogue.
  void multiply(const Blocking& blocking, const Factors& factors) const;

 private:
  [[nodiscard]] Shape box_sizes(const Blocking& blocking) const;
  [[nodiscard]] Shape box_counts() const;
  [[nodiscard]] Piece pixels_of_box() const;
  [[nodiscard]] Exprs position_in_output(Expr pixel) const;
  [[nodiscard]] Expr panel_in_group(Expr slot) const;
  [[nodiscard]] Exprs point_at(Expr pixel, Expr slot, Expr column) const;

  Lowering& lowering_;
  const Stage& stage_;
  Tile tile_;
  const primitive::Conv& conv_ = *stage_.root().as<primitive::Conv>();
  Shape image_ = part_of(stage_.domain, 2);
  Expr filters_ = stage_.domain[1] / conv_.groups;  ///< of a group
  Expr panels_per_group_ = ceil_div(filters_, tile_.columns());
  Shape sizes_;  ///< of a whole box
  TaskShape blocks_;
  std::optional<TaskGrid> tasks_;
  Box box_;
  Piece pixels_;
};

}  // namespace ingot
