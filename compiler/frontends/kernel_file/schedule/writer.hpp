#pragma once

#include "compiler/frontends/kernel_file/schedule/stages.hpp"

namespace ingot::directives {

struct ScheduledKernel {
  Kernel kernel;  ///< its arguments are the inputs, the outputs, and then buffers in global memory
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

/// The kernel that computes `root`, all that is placed in it, and its riders.
ScheduledKernel write_kernel(const Stages& stages, TensorId root, int most_lanes);

}  // namespace ingot::directives
