// A float sum that takes its terms one by one drifts: once it is large, each addition rounds the same way. So
// a long one is taken in blocks. Each block's partial sum is carried into a total, and what that addition
// rounds off stays behind for the next block. The error is then that of one block, however many there are.
#pragma once

#include "compiler/ir/loop/code.hpp"

namespace ingot {

inline constexpr int64_t terms_per_block = 32;

/// Whether `terms` may be so many that blocks are worth their cost.
bool is_long_sum(Op combiner, DType dtype, Expr terms);

/// Covers the indices below `extent` with blocks of `size`, of which the last may be shorter.
void for_each_block(Code& code, Expr extent, Expr size,
                    const std::function<void(Expr first, Expr length)>& visit);

/// Both are variables, or both are places in buffers. Together they hold the same sum before and after.
void carry(Code& code, Expr partial, Expr total);

}  // namespace ingot
