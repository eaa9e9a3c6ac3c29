#pragma once

#include "compiler/ir/plan/caller_view.hpp"
#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// Gives the plan's last inputs their defaults, which become weights.
void apply_view(const CallerView& view, runtime::EntryPlan& plan, Weights& weights);

}  // namespace ingot
