#pragma once

#include "compiler/schedule/cpu/matmul/tiles.hpp"
#include "compiler/target/integer_cost_model.hpp"

namespace ingot {

/// Makes `product` one of integers. `start` gives the first element of a line of the left operand, and the
/// last axis of the panels' depth counts the steps along it. The panels hold elements of type `stored`,
/// whatever their buffer is made of; for pairs they are widened as they are loaded.
void take_integer_steps(Code& code, Product& product, DotForm form, DType stored,
                        std::function<Expr(Expr row, Expr panel, const Exprs& line)> start);

}  // namespace ingot
