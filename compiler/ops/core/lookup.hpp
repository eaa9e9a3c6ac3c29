#pragma once

#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// For each element of the int64 tensor `x`, the int32 position of the last key that equals it, or the number
/// of keys if none does. The table is built now, and a lookup takes two probes at most.
Value positions_among(Value x, std::span<const int64_t> keys);

}  // namespace ingot
