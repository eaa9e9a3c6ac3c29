// The templates for stages that pool, resize or sample an image. Each emits nothing and gives false if it
// does not apply, or would be slower than a loop nest.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// A pooling or a resizing, which is separable.
bool emit_filter(Lowering& lowering, const Stage& stage);

/// A stage that reads all channels of an image at the same positions, which come from data.
bool emit_sampling(Lowering& lowering, const Stage& stage);

}  // namespace ingot
