// Conditions that the plan can work out by itself.
#pragma once

#include <optional>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// If the boolean `flag` only compares sizes with integers in tensors, the same test of sizes, for which the
/// run reads those integers. A loop that counts up to an input then has a trip count.
std::optional<Expr> as_test_of_sizes(Value flag);

}  // namespace ingot
