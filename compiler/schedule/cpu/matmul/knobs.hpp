// The parameters of the CPU's products, as tuning may set them.
#pragma once

#include "compiler/fusion/fusion.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/cpu/matmul/task_grid.hpp"

namespace ingot {

/// `usual` is the cost model's, unless it is given.
Tile tuned_tile(Choices& choices, const std::string& knob, const Target& target, int64_t rows,
                int64_t columns, std::optional<Tile> usual = {});

/// How tasks cut a product with this tile up, and walk their parts.
Blocking tuned_tasks(Choices& choices, Blocking blocking, ProductExtent extent);

/// Both, for a product of floats.
Blocking tuned_blocking(Choices& choices, const Target& target, ProductExtent extent,
                        std::optional<Tile> usual = {});

/// Whether all that follows the root of `stage` is a few operations, such as a bias and a clamp.
bool has_short_epilogue(const Stage& stage);

/// Whether a product of this depth takes the epilogue of `stage` straight from its registers.
bool finishes_in_registers(Choices& choices, const Stage& stage, int64_t depth);

/// Whether a kernel asks the cache ahead for what its epilogue will read and write.
bool prefetches_results(Choices& choices);

/// The rows of a task. `usual` may be a formula of free sizes, and stays one unless it is set to another
/// number.
Expr tuned_task_rows(Choices& choices, Expr usual, int64_t most, std::vector<int64_t> suggestions);

/// The sizes of the pieces when `total` is cut into one, two, three or more, in whole `units`.
std::vector<int64_t> piece_sizes(int64_t total, int64_t unit = 1);

}  // namespace ingot
