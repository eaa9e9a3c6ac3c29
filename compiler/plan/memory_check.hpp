// A second opinion on where everything lies. It shares no logic with the planner, which works with lifetimes
// and gaps: this follows a run, and keeps track of whose bytes are whose. Every fault is a Bug.
#pragma once

#include "compiler/plan/memory_plan.hpp"

namespace ingot {

/// No step finds a value of its own written over, in either arena or in a block; the parts of a concatenation
/// lie side by side in it; and every call has a sound `check_scratch`.
void check_memory(const Graph& graph, const Program& program, const MemoryPlan& plan);

/// With the header and the scratch buffers of the call's kernel at `offsets`, which are formulas of the
/// kernel's sizes, none overlaps another or ends past the call's scratch memory.
void check_scratch(const Call& call, const Exprs& offsets);

}  // namespace ingot
