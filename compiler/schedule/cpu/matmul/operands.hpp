// The operands of a matrix product, in the form in which the tiles take them.
#pragma once

#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot {

RightOperand right_operand(const Matrices& matrices, Expr matrix);

/// Tells `product` of the left operand's rows from `first_row` on. They are first copied to scratch memory
/// if they have to be computed or are scattered; `key` is the same for two tasks only if those rows are.
void supply_left(Lowering& lowering, const Matrices& matrices, Product& product, Expr matrix, Expr first_row,
                 Expr key);

}  // namespace ingot
