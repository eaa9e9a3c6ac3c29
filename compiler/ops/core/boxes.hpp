// The geometry of non-maximum suppression.
#pragma once

#include <array>
#include <functional>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// A box's extent along one of its two axes.
struct BoxSide {
  Expr low;
  Expr high;

  [[nodiscard]] Expr length() const { return high - low; }
};
using BoundingBox = std::array<BoxSide, 2>;

/// Its four numbers are two opposite corners, or its centre and its size.
inline BoundingBox box_of(const std::function<Expr(int)>& number, bool has_centers) {
  const auto side = [&](int axis) {
    const Expr a = number(axis);
    const Expr b = number(axis + 2);
    return has_centers ? BoxSide{a - b / 2, a + b / 2} : BoxSide{min(a, b), max(a, b)};
  };
  return {side(0), side(1)};
}

/// NaN, which exceeds no threshold, if both boxes are empty.
inline Expr intersection_over_union(const BoundingBox& a, const BoundingBox& b) {
  const auto area = [](const BoundingBox& box) { return box[0].length() * box[1].length(); };
  const auto shared = [](BoxSide x, BoxSide y) { return max(min(x.high, y.high) - max(x.low, y.low), 0); };
  const Expr intersection = shared(a[0], b[0]) * shared(a[1], b[1]);
  return intersection / (area(a) + area(b) - intersection);
}

/// A cheap test that most pairs fail. The intersection over union of those is not above `threshold`.
inline Expr may_overlap(const BoundingBox& a, const BoundingBox& b, Expr threshold) {
  const auto are_apart = [](BoxSide x, BoxSide y) { return x.high < y.low || y.high < x.low; };
  return !(are_apart(a[0], b[0]) || are_apart(a[1], b[1])) || threshold < 0;
}

}  // namespace ingot
