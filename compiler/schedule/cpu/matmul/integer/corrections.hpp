// Multiplies what was trimmed off the weights for pmaddubsw: see excess.hpp.
//
// Those weights are few and scattered, so here vectors run along the rows. A task transposes its rows of the
// left operand once, sums each panel's excess column by column, and transposes those sums back. Where
// the rows turn out at run time to be only one or two, it takes them one element at a time instead.
#pragma once

#include "compiler/schedule/cpu/matmul/integer/excess.hpp"
#include "compiler/schedule/cpu/matmul/staged_rows.hpp"

namespace ingot {

class Corrections {
 public:
  /// Transposes the rows, unless the thread has them. Their depth is made of `lines`.
  Corrections(Lowering& lowering, const MicroKernel& kernel, const ConstantPanels& matrix,
              const std::shared_ptr<const ExcessBatches>& excess, const StagedRows& left, const Shape& lines);

  void compute(Expr panel) const;
  /// What a sum of the panel that was computed last lacks.
  [[nodiscard]] Expr at(Expr row, Expr column) const { return by_row_[row * width_ + column]; }

 private:
  struct Batch {
    Expr column;
    Exprs ks;
    Exprs weight_pairs;
  };

  void transpose_block(const Shape& lines, Expr block) const;
  void for_each_batch(Expr panel, const std::function<void(const Batch&)>& visit) const;
  void add_to_row(const Batch& batch, Expr row) const;
  void add_to_blocks(const Batch& batch) const;
  void transpose_sums() const;

  Code& code_;
  const ExcessBatches& excess_;
  const StagedRows& left_;
  int block_rows_;  ///< one byte of each fills a register
  int64_t width_;
  int64_t depth_;
  Expr rows_;
  Expr has_few_rows_;
  Expr stride_;  ///< the most rows, in whole blocks
  Buffer starts_;
  Buffer batches_;
  Buffer transposed_;  ///< [k][row], with the rows of a block in an order of their own
  Buffer by_column_;
  Buffer by_row_;
};

}  // namespace ingot
