#pragma once

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Throws Bug unless control flow nests, each value is there before it is used, and each definition agrees
/// with the types of its inputs and output.
void verify(const Graph& graph);

}  // namespace ingot
