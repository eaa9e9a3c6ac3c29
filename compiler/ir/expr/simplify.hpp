#pragma once

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// The simplest known equal of `node`, whose operands are already simple. Float results never change.
Expr simplified(ExprNode node);

}  // namespace ingot
