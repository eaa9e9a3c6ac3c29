// The instructions that need no context: arithmetic and casts on operands of equal width.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// In a register a boolean is one bit, and a 16-bit float is its bits.
llvm::Type* llvm_type(llvm::IRBuilder<>& builder, DType dtype, int lanes);
llvm::Constant* llvm_constant(llvm::IRBuilder<>& builder, Expr expr);
/// `expr`'s operation on `x`, the values of its operands.
llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, Expr expr, const std::vector<llvm::Value*>& x);
llvm::Value* combine_lanes(llvm::IRBuilder<>& builder, Op combiner, DType dtype, llvm::Value* vector);

}  // namespace ingot
