// Shapes, whose dimensions are expressions, and positions in them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

using Shape = Exprs;

Expr element_count(const Shape& shape);

/// The row-major offset of `indices`, and its inverse.
Expr flatten(const Exprs& indices, const Shape& shape);
Exprs unflatten(Expr offset, const Shape& shape);
/// The indices into `from` of the element at `indices` of `to`, when one is a reshape of the other.
Exprs reshaped_indices(const Exprs& indices, const Shape& to, const Shape& from);

Shape shape_of(std::span<const int64_t> sizes);
/// The sizes, if all are constants.
std::optional<std::vector<int64_t>> static_sizes(const Shape& shape);

/// Elements `begin` to `end` of a shape or of indices; to the last by default.
Exprs part_of(const Exprs& exprs, size_t begin, size_t end = SIZE_MAX);
Exprs concatenated(Exprs first, const Exprs& second);
/// Element i of the result is exprs[order[i]].
Exprs permuted(const Exprs& exprs, const std::vector<int64_t>& order);
std::vector<int64_t> inverse_of(const std::vector<int64_t>& order);
/// 0, 1, ..., count - 1
std::vector<int64_t> first_integers(size_t count);

/// Whether the plan can work `expr` out before a kernel starts: index arithmetic and logic over sizes.
bool is_size_formula(Expr expr);

/// An integer or boolean expression over sizes, restated as a size formula if that can be done exactly.
std::optional<Expr> as_size_formula(Expr value);

/// `size` if it is a constant, and a plausible value otherwise. For choosing between schedules.
int64_t estimate(Expr size);

}  // namespace ingot
