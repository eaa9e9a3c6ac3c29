// Gives each call of a guarded kernel the memory in which it leaves a fault's index (safety/guard.hpp).
#pragma once

#include "compiler/plan/program.hpp"

namespace ingot {

/// Also starts the guards' messages with the `subject_of` their call.
void add_fault_records(Graph& graph, Program& program);

/// A value that is the fault record of one call.
ValueId new_fault_record(Graph& graph, Program& program, int64_t guards);

/// node "shift", kernel map_3
std::string subject_of(const Launch& launch, const Program& program);

}  // namespace ingot
