// How a CPU's kernels suit the threads of a run. A kernel's tasks follow from its shapes and the caches.
// Where they would leave threads idle, the run cuts each of them into slices. No result may depend on those.
#pragma once

#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// Tasks of about equal length.
struct Workload {
  Expr tasks;
  Expr units;                ///< of a task, which can be done apart
  Expr cycles;               ///< of a task
  Expr repeated_cycles = 0;  ///< that each slice of a task takes anew
};

/// A size formula from 1 to the units: into how many slices to cut each task, for the threads to end soonest.
Expr slices_for_threads(const Workload& work);

/// Some neighbouring units.
struct Share {
  Expr first;
  Expr count;
};

/// The `number`-th of so many `shares` of the `units`, which are at most `most`. They differ by one at most.
Share even_share(Code& code, Expr units, Expr shares, Expr number, Expr most);

}  // namespace ingot
