// What a frontend knows of a model beside its graph. No pass needs it, so it goes straight into the Module.
#pragma once

#include <ingot/interface.hpp>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot {

struct CallerView {
  runtime::Interface interface;
  std::vector<Tensor> defaults;  ///< of `interface.overridable`, with codes for the elements of a coded type
};

}  // namespace ingot
