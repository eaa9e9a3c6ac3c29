// From a module that the runtime would run to one that is ordinary functions.
#pragma once

#include <span>
#include <string>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/plan/module.hpp"
#include "compiler/plan/links.hpp"

namespace ingot {

/// Refuses, by name, what only the runtime can do.
void require_standalone(const Graph& graph, const runtime::Interface& interface);

/// Fills in `module.standalone`, with names that start with `name` once that is an identifier. Its entries
/// came from `graphs`.
void make_standalone(Module& module, std::span<const EntryGraph> graphs, const std::string& name);

/// Adds the shape steps that work the layout out. The buffers of string ports become blocks, since the caller
/// has pointers where kernels have numbers.
ArenaLayout lay_out_arena(runtime::EntryPlan& plan, const Target& target);

/// Takes out the size steps that served only the runtime's profiles and messages.
void drop_unused_sizes(runtime::EntryPlan& plan, const ArenaLayout& layout);

/// Fills in the free sizes and the functions, once there are layouts.
void declare_functions(Standalone::Entry& entry, const runtime::EntryPlan& plan, const Target& target);

}  // namespace ingot
