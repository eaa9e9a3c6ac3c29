#pragma once

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Whether the shapes of the graph's inputs settle every size in `formula`.
bool follows_from_inputs(const Graph& graph, Expr formula);

}  // namespace ingot
