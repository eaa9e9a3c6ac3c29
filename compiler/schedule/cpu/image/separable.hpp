// Pooling and resizing treat each axis by itself, which shows in their definitions:
//
//   y[i, j]  =  sum over r, s of  x[row(i, r), column(j, s)] * u(i, r) * v(j, s)
//            =  sum over s of  line(i, column(j, s)) * v(j, s)
//
//   line(i, place)  =  sum over r of  x[row(i, r), place] * u(i, r)
#pragma once

#include <optional>

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/cpu/image/reduction.hpp"

namespace ingot {

/// A definition, cut in two at the innermost axis that it changes. The parts are in the terms of its node.
struct Separable {
  int64_t axis = 0;
  Expr place;                 ///< a counter along that axis of the input
  TapReduction line;          ///< over the taps of all other axes, at `place`
  Expr is_whole = true;       ///< whether all of those lie inside the input
  TapReduction clipped_line;  ///< over those that do
  Expr tap = 0;               ///< along the axis: a counter, or 0 if there is one tap
  Expr source;                ///< the place that the tap reads
  Expr weight = 1;
  bool is_padded = false;  ///< whether a source may lie outside the input, where it takes no part
  /// If the taps form a window that slides along the axis. A padded one does.
  std::optional<WindowAxis> window;

  [[nodiscard]] Expr taps() const { return tap == 0 ? 1 : tap[0]; }
  /// The result, from `pixel`, which is the line's element at `source`.
  [[nodiscard]] TapReduction along(Expr pixel) const;
};

/// Of the stage's root, if that is a pooling or a resizing.
std::optional<Separable> match_separable(const Graph& graph, const Stage& stage);

}  // namespace ingot
