#pragma once

#include "compiler/plan/program.hpp"

namespace ingot {

/// Decides which values of a program for a GPU lie in the host's memory: those that only the host touches.
/// For any other, a call on the CPU gets a stand-in, which is added to the graph and copied to or from.
void plan_transfers(Graph& graph, Program& program);

}  // namespace ingot
