// The part of a convolution's input that a box of its output needs, with the padding written out, in scratch
// memory. The inner loops then need no tests of bounds.
//
// Along an axis whose taps or windows lie far apart, most of that would never be read. Such an axis is
// *unfolded*: it holds the taps of one position after those of the other, and nothing between them.
#pragma once

#include <vector>

#include "compiler/schedule/cpu/matmul/staged_rows.hpp"

namespace ingot {

/// A piece of each spatial axis.
using Box = std::vector<Piece>;

class Band {
 public:
  /// It holds `channels` channels for a `box` of the output, which may have more positions than the
  /// convolution's own. A planar band keeps each channel apart, as a row-major input does. Its elements
  /// are `staged_as` the type `dtype`, and `slack` more may be read after them.
  Band(Lowering& lowering, const Node& conv, const Box& box, Expr channels, bool is_planar,
       DType dtype = DType::float32, int64_t slack = 0);

  /// Has it hold what `rows` of the output need from `first` on, which are at most as many as the box has.
  void move_to(Expr first, Expr rows);

  /// The element at coordinates that count from the band's corner.
  [[nodiscard]] Expr at(Expr channel, const Exprs& coordinates) const;
  /// The element under a tap of the window at a position, which counts from the box's corner.
  [[nodiscard]] Expr under(Expr channel, const Exprs& position, const Exprs& tap) const;
  /// The input's coordinates of the band's corner. This and the next four are for a band that lies as the
  /// input does, which is so unless `is_sparse` holds for an axis of the window.
  [[nodiscard]] Exprs corner() const;
  /// How many of the input's rows this piece of the output needs, padding included.
  [[nodiscard]] Expr height() const;
  [[nodiscard]] Expr most_height() const { return extents_[0]; }
  /// In elements, of a band that is not planar.
  [[nodiscard]] Expr row_size() const { return element_count(part_of(extents_, 1)) * channels_; }
  /// Whether a pixel in one of the input rows that it holds is in it: a stride may leave the last ones out.
  [[nodiscard]] Expr reaches(const Exprs& pixel) const;

  /// Fills it with `count` of the input's channels, from `first`.
  void fill(Expr image, Expr first, Expr count) const;
  /// The two halves of that, for a band that is neither planar nor unfolded.
  void clear_padding() const;
  void fill_inside(Expr image, Expr first, Expr count) const;

 private:
  [[nodiscard]] bool has_unfolded_axis() const;
  /// The band's size along an axis, for so many positions of the window.
  [[nodiscard]] Expr extent_for(size_t axis, Expr positions) const;
  [[nodiscard]] Exprs in_input(const Exprs& coordinates) const;
  [[nodiscard]] Expr is_inside(const Exprs& coordinates) const;
  [[nodiscard]] Shape filled_extents() const;
  /// Where the input starts and ends along the last axis.
  [[nodiscard]] std::pair<Expr, Expr> span_inside() const;
  [[nodiscard]] Expr read(Expr image, Expr channel, const Exprs& coordinates) const;
  void fill_planes(Expr image, Expr first, Expr count) const;
  void fill_unfolded(Expr image, Expr first, Expr count) const;

  Lowering& lowering_;
  ValueId input_;
  const Window& window_;
  Exprs start_;    ///< of the box
  Shape lengths_;  ///< of the box
  Expr channels_;
  std::vector<bool> is_unfolded_;  ///< for each axis
  bool reads_planes_;
  bool is_planar_;
  Shape extents_;
  Buffer buffer_;
  Expr padding_;
};

/// What a convolution's padding holds, in its input's type.
Expr padding_of(Lowering& lowering, const Node& conv);

/// Whether a window of the convolution may reach into its padding.
bool has_padding(const Graph& graph, const Node& conv);

/// Whether the input's channels lie apart in memory, as those of a row-major one do.
bool has_planar_input(const Graph& graph, const Node& conv);

/// The size of the input that `positions` positions of the window cover.
Expr covered_by(const WindowAxis& axis, Expr positions);

}  // namespace ingot
