// What completes a program once its kernels are scheduled.
#pragma once

#include <map>

#include "compiler/plan/program.hpp"

namespace ingot {

/// Gives each call of a guarded kernel the memory in which it leaves a fault's index (safety/guard.hpp), and
/// starts the guards' messages with the `subject_of` their call.
void add_fault_records(Graph& graph, Program& program);

/// A value that is the fault record of one call.
ValueId new_fault_record(Graph& graph, Program& program, int64_t guards);

/// node "shift", kernel map_3
std::string subject_of(const Launch& launch, const Program& program);

using Renaming = std::map<ValueId, ValueId>;

/// Has a call or a node use other values in place of some.
void rename_values(const Renaming& renaming, Step& step, Graph& graph);

/// The results that their kernels can write straight into the variables to which they are assigned, as
/// nothing needs the old contents by then. After this renaming, the assignment has nothing to copy.
Renaming results_in_place(const Graph& graph, const Program& program);

/// The memory that an arm of an If extends is the cache's own, which the arm assigns it to.
Renaming caches_in_place(const Graph& graph);

/// Decides which values of a program for a GPU lie in the host's memory: those that only the host touches.
/// For any other, a call on the CPU gets a stand-in, which is added to the graph and copied to or from.
void plan_transfers(Graph& graph, Program& program);

/// For --checked, in kernels like any other, so that the runtime needs to know nothing of them.
/// Poisons each value before the first step that writes it. Unless it is the caller's memory, that also fills
/// a zone on either side of it, which is tested after each kernel or external function that writes the value.
/// Every value must have its device by now.
void add_poison_and_guard_zones(Graph& graph, Program& program);

}  // namespace ingot
