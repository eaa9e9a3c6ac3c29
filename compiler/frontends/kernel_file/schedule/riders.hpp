#pragma once

#include "compiler/frontends/kernel_file/schedule/stages.hpp"

namespace ingot::directives {

/// Lets each kernel store the outputs that are computed at its loops, and the unscheduled outputs that read
/// what is computed there. One whose axes don't run in step with the kernel's is left to be computed apart.
void add_riders(Stages& stages);

}  // namespace ingot::directives
