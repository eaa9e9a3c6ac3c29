#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

enum class Tie : uint8_t { first, last };

/// The int64 position along `axis` of the Op::min or Op::max, or of a NaN if there is one. The axis stays.
Value arg_extreme(Op extreme, Value x, int64_t axis, Tie tie);

}  // namespace ingot
