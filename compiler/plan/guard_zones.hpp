// The calls that --checked adds to a program. They are kernels like any other, so every device runs them in
// its own order, and the runtime needs to know nothing of them.
#pragma once

#include "compiler/plan/program.hpp"

namespace ingot {

/// Poisons each value before the first step that writes it. Unless it is the caller's memory, that also fills
/// a zone on either side of it, which is tested after each kernel or external function that writes the value.
/// Every value must have its device by now.
void add_poison_and_guard_zones(Graph& graph, Program& program);

}  // namespace ingot
