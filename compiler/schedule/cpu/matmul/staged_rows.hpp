// A task's rows of the left operand, in scratch memory.
#pragma once

#include "compiler/schedule/cpu/matmul/product.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

struct StagedRows {
  Piece rows;
  Expr key;  ///< the same for two tasks only if their rows are
  LeftOperand at;
};

struct RowLayout {
  DType dtype = DType::float32;
  Expr depth;
  Expr stride;
  int lanes = 1;  ///< of the copy
};

using RowElement = std::function<Access(Expr row, Expr k)>;

StagedRows stage_rows(Lowering& lowering, Piece rows, Expr key, RowLayout layout, const RowElement& element);

/// `value` converted. A byte that changes its sign keeps its order: it becomes 128 more or less.
Expr staged_as(DType dtype, Expr value);

}  // namespace ingot
