#pragma once

#include <optional>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// `loop`, whose iterations must be independent, as a loop over whole vectors and one shorter step for the
/// rest. Its body may add to vector variables from outside, lane by lane. Gives nothing if an inner loop's
/// length differs from lane to lane.
std::optional<Block> vectorized(const Stmt& loop, int lanes);

}  // namespace ingot
