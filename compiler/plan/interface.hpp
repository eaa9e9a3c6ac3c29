#pragma once

#include "compiler/ir/plan/caller_view.hpp"
#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// Gives the module's entry its interface, and the last inputs of its plans their defaults.
void add_interface(Module& module, const CallerView& view);

}  // namespace ingot
