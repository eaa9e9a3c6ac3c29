#pragma once

#include <llvm/IR/IRBuilder.h>

#include "compiler/ir/expr/expr.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The operands of a `dot`, each with all of its lanes.
struct DotOperands {
  llvm::Value* a = nullptr;
  llvm::Value* b = nullptr;
  llvm::Value* sums = nullptr;
};

/// The `dot` operation `product` in the target's own instructions, or null if it has none that fit.
llvm::Value* native_dot(llvm::IRBuilder<>& builder, const Target& target, Expr product, DotOperands operands);

}  // namespace ingot
