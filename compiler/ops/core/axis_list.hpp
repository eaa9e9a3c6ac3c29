#pragma once

#include <optional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Some axes of a tensor. How many is known now; which ones may be known only at run time.
/// Where they are constants, every formula here simplifies to the plain answer.
class AxisList {
 public:
  /// Negative axes count from the end. They must be in range and distinct, now or at run time.
  AxisList(Builder& graph, const Exprs& axes, int64_t rank);
  /// The first `count` axes.
  static AxisList leading(Builder& graph, size_t count, int64_t rank);

  [[nodiscard]] size_t size() const { return axes_.size(); }
  [[nodiscard]] std::optional<std::vector<int64_t>> constants() const { return static_sizes(axes_); }
  [[nodiscard]] Expr front() const { return axes_.front(); }
  [[nodiscard]] Expr contains(int64_t axis) const;

  /// A value for every axis: `values[k]` for the k-th of the list, and its entry in `others` for the rest.
  [[nodiscard]] Exprs spread(const Exprs& values, Exprs others) const;
  [[nodiscard]] Exprs spread(const Exprs& values, Expr other) const;

  /// `shape` less the listed axes.
  [[nodiscard]] Shape removed_from(const Shape& shape) const;
  /// The shape that has size 1 at the listed axes, and `shape` at the rest.
  [[nodiscard]] Shape inserted_into(const Shape& shape) const;

 private:
  /// How many unlisted axes come before `axis`.
  [[nodiscard]] Expr place_among_others(int64_t axis) const;

  Exprs axes_;
  int64_t rank_;
};

/// Three sizes: of all that lies before `axis`, of that axis, and of all after it.
Shape collapsed_around(const Shape& shape, Expr axis);

}  // namespace ingot
