#pragma once

#include "compiler/schedule/gpu/factor.hpp"

namespace ingot::gpu {

/// `count` products, with a block for each tile of their results.
struct Product {
  Expr count;
  Factor left;
  Factor right;
  /// The point of the stage's domain that a sum belongs to.
  std::function<Exprs(Expr matrix, Expr row, Expr column)> point;
};

void emit_product(Lowering& lowering, const Stage& stage, const Product& product);

}  // namespace ingot::gpu
