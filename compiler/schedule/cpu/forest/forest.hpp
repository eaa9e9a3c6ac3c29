// A CPU has two ways through a forest. Both combine the votes in the order of the trees, so they give the
// same bits.
#pragma once

#include <cstdint>
#include <string>

#include "compiler/schedule/lowering/forest_operands.hpp"

namespace ingot {

void emit_forest(Lowering& lowering, const Node& node);

/// The lanes of a vector of features, keys or weights.
int real_lanes(const ForestOperands& forest);
/// `name` must tell `table` from the forest's others, also those for another CPU.
Buffer packed_table(const ForestOperands& forest, const std::string& name, const Tensor& table);

/// Follows each row's path down each tree. A row takes about `row_cycles`.
void emit_walk(const ForestOperands& forest, int64_t row_cycles);

/// A sweep takes blocks of so many rows.
inline constexpr int64_t swept_rows = 128;

/// Tests every branch of every tree, with a row in each byte of a vector. Each tree must pass
/// `can_be_swept`. A block of rows takes about `block_cycles`.
void emit_sweep(const ForestOperands& forest, int64_t block_cycles);

}  // namespace ingot
