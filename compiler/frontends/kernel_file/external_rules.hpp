// What a whole graph owes to its external functions.
#pragma once

#include "compiler/ir/graph/change.hpp"
#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Refuses a graph unless handles go straight from the external functions that give them to those that take
/// them, and nothing else does.
void check_handles(const Graph& graph);

/// Computes the inputs of the functions that run once, whatever the optimisation level. Refuses one that is
/// not known at set-up.
Changes fold_set_up_inputs(Graph& graph);

}  // namespace ingot
