// Which taps of a convolution's window lie inside its input, and which in the padding.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// The indices from `first` up to `end`.
struct IndexRange {
  Expr first;
  Expr end;

  [[nodiscard]] Expr count() const { return end - first; }
};

/// The same indices, evaluated now, less those that are not below `limit` or are negative. `limit` is at most
/// `most`.
IndexRange clipped(Code& code, IndexRange range, Expr limit, Expr most);

/// The positions at which `tap` lies inside an input of `size`. They may run past the output at either end.
IndexRange positions_inside(const WindowAxis& axis, Expr size, Expr tap);
/// The taps that lie inside it at some of these `positions`, and likewise may run past the window.
IndexRange taps_inside(const WindowAxis& axis, Expr size, IndexRange positions);
/// The window's taps, less those at its ends that are known never to lie inside.
IndexRange live_taps(const WindowAxis& axis, Expr size);

/// A size of an image. Padding weighs most on a small one, so that is what a free size is taken to be.
int64_t modest_size(Expr size, size_t rank);
/// The share of the taps along an axis of the convolution that lie inside, over all positions.
double share_inside(const Graph& graph, const Node& conv, size_t axis);

/// Whether the taps in the padding may be left out. Zero times an infinite weight is NaN, so floats must be
/// known to be finite. The caller makes up for a padding that is not zero.
bool may_skip_padding(const Lowering& lowering, const Node& conv);

}  // namespace ingot
