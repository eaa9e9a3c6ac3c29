#pragma once

#include "compiler/ir/nest/pipeline.hpp"

namespace ingot::nest {

struct ScheduledKernel {
  Kernel kernel;  ///< its arguments are the inputs, the outputs, and then buffers in global memory
  std::vector<FuncId> inputs;
  std::vector<FuncId> outputs;
};

/// The kernel that computes `root`, all that is placed in it, and its consumers. Each statement and buffer
/// gets the position that `locate` gives for the decision behind it.
ScheduledKernel lower(const Pipeline& pipeline, FuncId root, const std::function<Position(Origin)>& locate);

}  // namespace ingot::nest
