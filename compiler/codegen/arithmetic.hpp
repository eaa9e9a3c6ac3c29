#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// The instructions that need no context: arithmetic and casts on operands of equal width.
class Arithmetic {
 public:
  explicit Arithmetic(llvm::IRBuilder<>& builder) : builder_(builder) {}

  /// In a register a boolean is one bit, and a 16-bit float is its bits.
  [[nodiscard]] llvm::Type* type_of(DType dtype, int lanes) const;
  [[nodiscard]] llvm::Constant* constant(Expr expr) const;
  llvm::Value* apply(Expr expr, const std::vector<llvm::Value*>& operands);
  llvm::Value* combine_lanes(Op combiner, DType dtype, llvm::Value* vector);

 private:
  llvm::Value* on_floats(Expr expr, const std::vector<llvm::Value*>& x);
  llvm::Value* on_integers(Expr expr, const std::vector<llvm::Value*>& x);
  llvm::Value* extreme(Op op, DType dtype, llvm::Value* a, llvm::Value* b);
  llvm::Value* divide(Expr expr, llvm::Value* a, llvm::Value* b);
  llvm::Value* shift(Expr expr, llvm::Value* a, llvm::Value* b);
  llvm::Value* convert(llvm::Value* value, DType from, DType to, int lanes);
  llvm::Value* call_library(Expr expr, const std::vector<llvm::Value*>& x);

  llvm::IRBuilder<>& builder_;
};

}  // namespace ingot
