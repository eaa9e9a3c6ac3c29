// Reading a tensor between its elements. All of these are for use in definitions.
#pragma once

#include <functional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The weight of an element by its distance from the point that is read. It is zero from `radius` on.
struct Filter {
  int64_t radius = 1;
  std::function<Expr(Expr distance)> weight;
};

Filter linear_filter();
/// Keys's cubic convolution. `a` is its slope at a distance of 1.
Filter cubic_filter(double a);

/// A float that is a whole number, as an index. NaN and huge values give one that is merely far away.
Expr to_index(Expr whole);

/// The weighted sum of the pixels around `point`. `pixel` must cope with indices that are out of range.
Expr interpolate(const Filter& filter, const Exprs& point, const Builder::Definition& pixel);

Expr element_or_zero(Value x, const Exprs& indices);

}  // namespace ingot
