// A CPU has two ways through a forest. Both combine the votes in the order of the trees, so they give the
// same bits.
#pragma once

#include <cstdint>

#include "compiler/schedule/lowering/forest_operands.hpp"

namespace ingot {

void emit_forest(Lowering& lowering, const Node& node);

/// Follows each row's path down each tree. A row takes about `row_cycles`.
void emit_walk(const ForestOperands& forest, int64_t row_cycles);

/// A sweep takes blocks of so many rows, and trees with up to so many leaves.
inline constexpr int64_t swept_rows = 128;
inline constexpr int64_t most_swept_leaves = 256;

/// Tests every branch of every tree, with a row in each byte of a vector. The leaves of a tree must all vote
/// for the same targets. A block of rows takes about `block_cycles`.
void emit_sweep(const ForestOperands& forest, int64_t block_cycles);

}  // namespace ingot
