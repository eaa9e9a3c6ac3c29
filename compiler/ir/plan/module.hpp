// The compiler's result. Each output format is an emitter of it (emit/formats.hpp).
#pragma once

#include <ingot/plan.hpp>
#include <optional>
#include <set>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/plan/standalone.hpp"
#include "compiler/ir/plan/weights.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The kernels for one target.
struct KernelSet {
  std::vector<Kernel> kernels;  ///< that the plans call
  /// Of each. Past the first few hundred, brief ones are compiled for the speed of compiling: a graph of
  /// thousands of small nodes would take many seconds more to save a few microseconds.
  std::vector<bool> is_brief;
  std::vector<Kernel>
      runtime_kernels;  ///< that the runtime launches on a GPU by itself: see <ingot/library.h>
  /// The sizes in which some call passes the key of a random operator, each as a kernel's name and a
  /// position.
  std::set<std::pair<std::string, size_t>> key_parameters;
};

struct Module {
  /// What a caller can run.
  struct Entry {
    std::string name;
    std::vector<runtime::EntryPlan> plans;  ///< for each target
    runtime::Interface interface;
  };

  std::vector<Target> targets;  ///< several for a fleet, the plainest CPU first
  std::vector<Entry> entries;
  std::vector<runtime::StatePlan> states;
  std::vector<KernelSet> kernel_sets;  ///< for each target
  std::vector<std::string> functions;  ///< external ones and their hooks, sorted
  Weights weights;
  std::optional<Standalone> standalone;  ///< if it is to run without the runtime
};

/// The plans, with a line for each port, buffer and step. Kernels appear by name.
std::string to_text(const Module& module);

/// Throws Bug unless each buffer lies within its memory, each call fits its kernel and is on the device of
/// its buffers, no step writes to an input or a weight, and none uses a register or a block before one has
/// set it.
void verify(const Module& module);

}  // namespace ingot
