#pragma once

#include <unordered_set>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// The size variables that more than one step assigns. Any other is just a name for its formula.
std::unordered_set<Expr> changing_sizes(const Graph& graph);

}  // namespace ingot
