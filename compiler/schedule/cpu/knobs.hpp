// The parameters of the CPU's products, as tuning may set them.
#pragma once

#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"

namespace ingot {

/// About how much a kernel's tasks have to share out.
struct ProductExtent {
  int64_t matrices = 1;
  int64_t rows = 1;     ///< of each
  int64_t columns = 1;  ///< of each group
  int64_t groups = 1;
};

Tile tuned_tile(Choices& choices, const std::string& knob, const Target& target, int64_t rows, int64_t columns);

/// How tasks cut a product with this tile up, and walk their parts.
Blocking tuned_tasks(Choices& choices, Blocking blocking, ProductExtent extent);

/// Both, for a product of floats.
Blocking tuned_blocking(Choices& choices, const Target& target, ProductExtent extent, int64_t depth);

/// The sizes of the pieces when `total` is cut into one, two, three or more, in whole `units`.
std::vector<int64_t> piece_sizes(int64_t total, int64_t unit = 1);

}  // namespace ingot
