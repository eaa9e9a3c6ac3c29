#include "compiler/passes/skip/row_axes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

std::optional<Expr> exact_quotient(Expr size, Expr divisor) {
  if (divisor->bounds.low < 0 || divisor == 0 || size % divisor != 0) return std::nullopt;
  return size / divisor;
}

}  // namespace

std::optional<Factoring> Factoring::of(const Shape& shape, const RowAxes& rows) {
  Factoring result;
  result.row_axes_ = rows.size();
  result.axes_.resize(shape.size());
  for (const RowAxis& row : rows) result.extents_.push_back(row.extent);

  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    std::vector<size_t>& factors = result.axes_[axis];
    Expr rest = shape[axis];
    const auto add_factor_above = [&](Expr span) {
      const auto extent = exact_quotient(rest, span);
      if (extent && *extent != 1) {
        factors.push_back(result.extents_.size());
        result.extents_.push_back(*extent);
      }
      return extent.has_value();
    };
    std::vector<size_t> here;
    for (size_t number = 0; number < rows.size(); ++number) {
      if (rows[number].axis != axis) continue;
      const auto lies_inside = [&](size_t other) {
        return exact_quotient(rows[number].stride, rows[other].stride * rows[other].extent).has_value();
      };
      here.insert(std::ranges::find_if(here, lies_inside), number);
    }
    for (const size_t number : here) {
      if (!add_factor_above(rows[number].stride * rows[number].extent)) return std::nullopt;
      factors.push_back(number);
      rest = rows[number].stride;
    }
    add_factor_above(1);
  }
  return result;
}

std::optional<Factoring> Factoring::along(const Shape& shape, const Exprs& indices, const Exprs& counters) {
  RowAxes rows;
  for (const Expr counter : counters) {
    RowAxis& row = rows.emplace_back();
    if (counter == 0) continue;
    const auto index = std::ranges::find_if(indices, [&](Expr one) { return depends_on(one, counter); });
    const auto affine = index == indices.end() ? std::nullopt : affine_in(*index, counter);
    if (!affine || !is_size_formula(affine->stride)) return std::nullopt;
    row = {index - indices.begin(), affine->stride, counter[0]};
  }
  std::optional<Factoring> factoring = of(shape, rows);
  if (!factoring) return std::nullopt;
  const Position position = factoring->split(indices);
  if (position.row != counters || depends_on_any(position.within, counters)) return std::nullopt;
  return factoring;
}

Shape Factoring::shape() const {
  Shape shape;
  for (const std::vector<size_t>& factors : axes_) {
    Expr& size = shape.emplace_back(1);
    for (const size_t factor : factors) size = size * extents_[factor];
  }
  return shape;
}

RowAxis Factoring::row_axis(size_t number) const {
  for (int64_t axis = 0; axis < std::ssize(axes_); ++axis) {
    auto factor = std::ranges::find(axes_[axis], number);
    if (factor == axes_[axis].end()) continue;
    Expr stride = 1;
    while (++factor != axes_[axis].end()) stride = stride * extents_[*factor];
    return {axis, stride, extents_[number]};
  }
  return {};
}

Factoring Factoring::resized(const Shape& extents) const {
  Factoring result = *this;
  std::ranges::copy(extents, result.extents_.begin());
  return result;
}

Factoring::Position Factoring::split(const Exprs& indices) const {
  Exprs parts(extents_.size(), 0);
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    Shape sizes;
    for (const size_t factor : axes_[axis]) sizes.push_back(extents_[factor]);
    const Exprs digits = unflatten(indices[axis], sizes);
    for (size_t i = 0; i < digits.size(); ++i) parts[axes_[axis][i]] = digits[i];
  }
  return {part_of(parts, 0, row_axes_), part_of(parts, row_axes_)};
}

Exprs Factoring::joined(const Position& position) const {
  const Exprs parts = concatenated(position.row, position.within);
  Exprs indices;
  for (const std::vector<size_t>& factors : axes_) {
    Expr& index = indices.emplace_back(0);
    for (const size_t factor : factors) index = index * extents_[factor] + parts[factor];
  }
  return indices;
}

Exprs Factoring::counters_within() const {
  Exprs counters;
  for (const Expr extent : part_of(extents_, row_axes_))
    counters.push_back(counter(fmt::format("within.{}", counters.size()), extent));
  return counters;
}

Expr index_below(std::string name, Expr extent) {
  return extent == 1 ? Expr(0) : counter(std::move(name), extent);
}

bool depends_on_any(const Exprs& exprs, const Exprs& counters) {
  return std::ranges::any_of(counters, [&](Expr counter) {
    return counter != 0 && std::ranges::any_of(exprs, [&](Expr expr) { return depends_on(expr, counter); });
  });
}

Exprs counters_in(const Exprs& exprs) {
  Exprs counters;
  for (const Expr expr : exprs) {
    for_each(Op::counter, expr, [&](Expr counter) {
      if (std::ranges::count(counters, counter) == 0) counters.push_back(counter);
    });
  }
  return counters;
}

}  // namespace ingot
