// Sorting, and picking elements by their values. NaN is the largest number, and equal ones keep their order.
// Positions are int64.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The row-major positions at which `mask` holds.
Value true_positions(Value mask);
/// The indices of the elements that are not zero, as [rank, count].
Value non_zero(Value x);

/// The `k` largest or smallest elements along `axis`, in order, and their positions.
Values top_k(Value x, int64_t axis, Expr k, bool takes_largest);

/// The distinct slices across `axis`, sorted or as they first occur; where each first occurs; which of them
/// each slice of `x` equals; and how often each occurs.
Values unique(Value x, int64_t axis, bool is_sorted);

/// The thresholds are float32 scalars.
struct Suppression {
  Expr most_boxes;           ///< for each image and class
  Value most_overlap;        ///< as intersection over union
  Value least_score;         ///< undefined to consider all boxes
  bool has_centers = false;  ///< whether a box is its centre and size, rather than two corners
};
/// `boxes` are [images, boxes, 4] and `scores` [images, classes, boxes]. Gives rows of image, class and box.
Value non_max_suppression(Value boxes, Value scores, const Suppression& how);

}  // namespace ingot
