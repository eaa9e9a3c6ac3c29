// Refuses a kernel that is certain to overrun a buffer, to race, or to hang at a barrier
// (docs/reference/safety.md).
//
// Each refusal rests on a witness: a task, a thread and an element. The kernel must have passed `verify`.
#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

enum class Effort : uint8_t {
  quick,     ///< the first and last task, thread and round of each loop
  thorough,  ///< also many tasks, all threads, and long loops
};

/// Looks only for faults that do not depend on the kernel's sizes.
void refuse_faults(const Kernel& kernel, Effort effort);

/// Thorough. Tries several values of the sizes that meet the `requirements`, and refuses what shows at all of
/// them. So the sizes must be free but for those, as a graph's are and as a scheduled kernel's are not.
void refuse_faults_at_any_size(const Kernel& kernel, const Exprs& requirements);

}  // namespace ingot
