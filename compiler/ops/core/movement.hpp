// Primitives that move elements without changing them. Axes may be negative.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Sorted and made positive. Refuses axes that repeat or are out of range.
std::vector<int64_t> distinct_axes(std::vector<int64_t> axes, int64_t rank);

/// `shape` is taken literally: no 0 or -1 has a special meaning.
Value reshape(Value x, const Shape& shape);
Value flattened(Value x);
/// Adds axes of size 1; `axes` count in the result.
Value unsqueeze(Value x, std::vector<int64_t> axes);
Value squeeze(Value x, std::vector<int64_t> axes);

/// Axis i of the result is axis order[i] of `x`.
Value transpose(Value x, std::vector<int64_t> order);
Value swap_axes(Value x, int64_t a, int64_t b);
/// The other axes keep their order.
Value move_axis(Value x, int64_t from, int64_t to);

/// Element i of the result is x[starts + i * steps], which the caller must keep in range.
Value slice(Value x, const Exprs& starts, const Shape& sizes, const std::vector<int64_t>& steps);
Value slice(Value x, int64_t axis, Expr start, Expr size);
/// Entry `index` along `axis`, without that axis.
Value entry_of(Value x, int64_t axis, Expr index);
Value reversed(Value x, int64_t axis);

Value concat(const Values& parts, int64_t axis);
/// The caller must see to it that each part has `shape` along the other axes, or size 0 along `axis`, which
/// is not negative.
Value concat(const Values& parts, int64_t axis, Shape shape);
/// Refuses two parts of a concatenation whose types or ranks differ.
void expect_alike(Value a, Value b);

/// `cache`, made `length` long, with `entries` written into it from each sample's position in `starts`. The
/// caller must keep those in range. A cache that is cleared at all has zeros up to its end.
Value update(Value cache, Expr length, Value entries, Value starts, const primitive::Update& where);

/// The entries of `x` along `axis` at `indices`, of which negative ones count from the end.
Value gather(Value x, Value indices, int64_t axis);

/// `x` in memory of its own.
Value copy(Value x);

}  // namespace ingot
