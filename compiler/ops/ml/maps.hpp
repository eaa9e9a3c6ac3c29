// Reads a map, which is a vector of int64 keys and one of values. Of equal keys, the last counts.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct Map {
  Value keys;
  Value values;
};

/// The value of each key in `vocabulary`, or 0. Other keys are ignored.
Value values_for(const Map& map, std::span<const int64_t> vocabulary);

/// The values of the keys from 0 up to `count`, or `fill`. Larger keys are ignored, and negative ones fail
/// the run.
Value values_below(const Map& map, int64_t count, Expr fill);

/// By rising keys.
Value sorted_values(const Map& map);

}  // namespace ingot
