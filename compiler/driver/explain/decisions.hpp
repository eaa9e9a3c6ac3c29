// All that the stages of a compile decided about the model's nodes.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/fusion/fusion.hpp"
#include "compiler/ir/graph/change.hpp"

namespace ingot {

struct Decisions {
  struct OfPass {
    std::string pass;
    Changes changes;
  };

  ImportLog import;
  std::vector<OfPass> passes;
  Obstacles obstacles;
  /// Why the pass did not run, as in "fuse runs only from -O1". Empty if it did.
  std::string without_fusing;
  std::string without_chaining;
  size_t scheduled_kernels = 0;  ///< the program's further kernels are for --checked, and belong to no group
};

}  // namespace ingot
