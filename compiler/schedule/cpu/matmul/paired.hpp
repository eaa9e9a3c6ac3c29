// Winograd's inner product (1968) gets two terms of a sum from one multiplication and two additions:
//
//     a0 b0 + a1 b1  =  (a0 + b1) (a1 + b0)  -  a0 a1  -  b0 b1
//
// The last two products each belong to one operand, so they are summed once for a row, and when compiling for
// a column. A core whose adders stand beside its multipliers has the additions for free, if it pairs half of
// the terms.
//
// The additions round unless a and b are of one size, and the error follows a0 a1 and b0 b1 too. So each row
// is scaled to the size of the weights, and a tile takes the plain sum unless its rows and columns are so
// dense that the true terms are about as large as those.
#pragma once

#include "compiler/schedule/cpu/matmul/matrix_product.hpp"

namespace ingot {

/// The tile with which this product is faster in pairs, if it is.
std::optional<Tile> tile_for_pairs(Lowering& lowering, const Matrices& matrices);

/// Scales a task's rows, unless the product is not to be paired.
std::optional<Pairing> pair_terms(Lowering& lowering, const Matrices& matrices, Tile tile,
                                  const TaskGrid& grid, const LeftOperand& left);

}  // namespace ingot
