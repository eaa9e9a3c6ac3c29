// A convolution of a single pixel follows the pool of an image, as in squeeze-and-excite. That image has kept
// all threads awake, and has pushed the weights out of the caches. So even a small one gains from threads.
#pragma once

#include <cstdint>

#include "compiler/fusion/fusion.hpp"
#include "compiler/target/cost_model.hpp"

namespace ingot {

/// With a block for each panel, if the product of `stage` is such a convolution.
inline Blocking blocking_for_single_pixel(Blocking blocking, const Stage& stage, ProductExtent extent) {
  constexpr int64_t fewest_weights = 1 << 13;
  constexpr int64_t most_weights = 1 << 16;  // more have blocks enough
  const int64_t weights = extent.groups * extent.columns * extent.depth;
  const bool is_image = stage.root().is<primitive::Conv>() && stage.domain.size() > 3;
  if (is_image && element_count(part_of(stage.domain, 2)) == 1 && weights >= fewest_weights &&
      weights < most_weights)
    blocking.panels = 1;
  return blocking;
}

}  // namespace ingot
