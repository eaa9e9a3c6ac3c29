// A warp's operands for tensor cores: 16 lines by 32 bytes of the depth, of which each thread holds 16 bytes.
#pragma once

#include <array>

#include "compiler/schedule/gpu/shared_tile.hpp"

namespace ingot::gpu {

/// What `mma` takes of the first eight lines, and of the others.
using Fragment = std::array<Expr, 2>;

/// `lane` is the thread's place in its warp.
Fragment left_fragment(Code& code, const SharedTile& tile, Expr lane, Expr first_line, Expr first_k);
Fragment right_fragment(Code& code, const SharedTile& tile, Expr lane, Expr first_line, Expr first_k);

/// Adds their product to the eight sums from `first` on: four for each half of the columns.
void multiply(Code& code, const Fragment& left, const Fragment& right, const Buffer& sums, int64_t first);

/// Where the `number`-th of those sums lies in the product.
inline Expr row_in_unit(Expr lane, int64_t number) { return lane / 4 + number / 2 % 2 * 8; }
inline Expr column_in_unit(Expr lane, int64_t number) { return number / 4 * 8 + lane % 4 * 2 + number % 2; }

}  // namespace ingot::gpu
