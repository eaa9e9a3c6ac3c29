// The cost model for products with so few rows that reading the weights from memory takes all the time.
#pragma once

#include "compiler/target/cost_model.hpp"

namespace ingot {

/// The panels are cut into `ways` equal runs. A core reads all runs at once, a panel of each at a time:
/// its prefetcher then keeps about 1.4 times as many bytes coming as for one run.
struct Streams {
  int64_t ways = 1;
  int64_t length = 1;  ///< panels in a run; the last run may have fewer
  int64_t tasks = 1;
};

Streams choose_streams(int64_t panels, int64_t panel_bytes);

/// The tallest tile of two vectors that leaves `spare` registers beside its sums.
Tile stream_tile(const Target& target, int spare = 3);
/// For weights that are packed as floats, in panels.
Tile float_stream_tile(const Target& target);

}  // namespace ingot
