// Turns several computations of one form into a wider one.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The nodes that it may look into, by their result.
using Producers = std::unordered_map<ValueId, const Node*>;

/// A value that broadcasts to `values` joined along their last axis, where each is broadcast to its width.
/// They must be products of one matrix by constant weights, or the same element-wise formula of such values,
/// of constants and of values that they share.
std::optional<Value> side_by_side(const Values& values, const Shape& widths, const Producers& producers);

}  // namespace ingot
