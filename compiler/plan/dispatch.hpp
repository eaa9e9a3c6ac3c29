// Two versions of a model as one plan, which chooses between them whenever the inputs' shapes change.
#pragma once

#include <ingot/plan.hpp>
#include <map>
#include <string>

namespace ingot {

/// Takes the steps of `special` in the runs that fit its inputs and give no further one, and those of
/// `general` in any other. The two call kernels of one table. The calls of `special` keep their numbers.
runtime::EntryPlan dispatch(runtime::EntryPlan special, const runtime::EntryPlan& general);

/// Has the ports call their free dimensions what `names` gives for the names of their registers.
void name_dimensions(runtime::EntryPlan& plan, const std::map<std::string, std::string>& names);

}  // namespace ingot
