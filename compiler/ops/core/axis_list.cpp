#include "compiler/ops/core/axis_list.hpp"

#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

AxisList::AxisList(Builder& graph, const Exprs& axes, int64_t rank) : rank_(rank) {
  if (std::ssize(axes) > rank) refuse("a tensor of rank {} cannot have {} axes", rank, axes.size());
  if (std::cmp_greater(rank, Builder::highest_rank)) {
    refuse("a tensor has rank {}, and the limit is {}", rank, Builder::highest_rank);
  }
  for (const Expr given : axes) {
    graph.require(-rank <= given && given < rank, "axis {} is out of range for a tensor of rank {}",
                  {given, rank});
    const Expr axis = given % rank;
    for (const Expr earlier : axes_) graph.require(ne(axis, earlier), "axis {} is listed twice", {axis});
    axes_.push_back(axis);
  }
}

AxisList AxisList::leading(Builder& graph, size_t count, int64_t rank) {
  return {graph, shape_of(first_integers(count)), rank};
}

Expr AxisList::contains(int64_t axis) const {
  Expr found = false;
  for (const Expr listed : axes_) found = found || eq(listed, axis);
  return found;
}

Exprs AxisList::spread(const Exprs& values, Exprs others) const {
  if (values.size() != size()) {
    refuse("a list has {} where {} are needed", counted(values.size(), "value"), size());
  }
  for (int64_t axis = 0; axis < rank_; ++axis) {
    for (size_t k = 0; k < size(); ++k) others[axis] = select(eq(axes_[k], axis), values[k], others[axis]);
  }
  return others;
}

Exprs AxisList::spread(const Exprs& values, Expr other) const { return spread(values, Exprs(rank_, other)); }

Shape AxisList::removed_from(const Shape& shape) const {
  Shape result(shape.size() - size(), 1);
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const Expr place = select(contains(axis), -1, place_among_others(axis));
    for (size_t k = 0; k < result.size(); ++k) result[k] = select(eq(place, k), shape[axis], result[k]);
  }
  return result;
}

Shape AxisList::inserted_into(const Shape& shape) const {
  Shape result(rank_, 1);
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const Expr place = select(contains(axis), -1, place_among_others(axis));
    for (size_t k = 0; k < shape.size(); ++k) result[axis] = select(eq(place, k), shape[k], result[axis]);
  }
  return result;
}

Expr AxisList::place_among_others(int64_t axis) const {
  Expr place = axis;
  for (const Expr listed : axes_) place = place - select(listed < axis, 1, 0);
  return place;
}

Shape collapsed_around(const Shape& shape, Expr axis) {
  Shape parts{1, 1, 1};
  for (int64_t k = 0; k < std::ssize(shape); ++k) {
    parts[0] = parts[0] * select(k < axis, shape[k], 1);
    parts[1] = parts[1] * select(eq(k, axis), shape[k], 1);
    parts[2] = parts[2] * select(k > axis, shape[k], 1);
  }
  return parts;
}

}  // namespace ingot
