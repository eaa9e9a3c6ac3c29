// The cost model for Winograd's method, with a micro-kernel for floats or for int16.
#pragma once

#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"

namespace ingot {

struct ConvExtent {
  int64_t images = 1;
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;
  int64_t filters = 1;
};

/// The side of the output tiles, up to `largest`, that does a 3x3 convolution fastest, or 0 if the direct
/// method is faster. Filters that are not ready are of 16 bits or fewer, and transformed on each run.
int choose_winograd_side(const Target& target, const MicroKernel& kernel, ConvExtent conv, int largest,
                         bool are_filters_ready);

/// Its rows are Winograd's tiles, each with `points` products of so many `words`.
Blocking choose_winograd_blocking(const Target& target, Tile tile, int64_t tiles, int64_t words,
                                  int64_t points);

}  // namespace ingot
