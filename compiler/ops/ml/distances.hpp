#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The squared Euclidean distance from each row of `a` to each row of `b`.
Value squared_distances(Value a, Value b);

}  // namespace ingot
