// Keys and their values in a thread's scratch memory, row by row and as float32. A tile of them is copied to
// a slot when a query first sees it. There are slots for a whole head, which later tasks of the heads that
// share it then find there, or if that is too long for one block of it.
#pragma once

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/attention/operands.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

class KeyBlock {
 public:
  /// A block has at most `tiles`.
  KeyBlock(const AttentionOperands& operands, const AttentionForm& form, int64_t tiles);

  [[nodiscard]] Expr slots() const { return slots_; }
  [[nodiscard]] Expr slot_of(Expr tile, Expr block_start) const {
    return tile - select(holds_head_, 0, block_start);
  }

  /// Makes sure of `keys` from `first_tile` of `head` on, which go to the slots from `first_slot` on. Under a
  /// mask, gives whether one of their values is not finite.
  [[nodiscard]] Expr stage(Expr head, Expr first_tile, Expr first_slot, Expr keys) const;

  [[nodiscard]] Expr key(Expr row, Expr k) const {
    return keys_[row * stride_of(operands_.scores.depth) + k];
  }
  [[nodiscard]] Expr value(Expr row, Expr column) const {
    return values_[row * stride_of(operands_.mix.columns) + column];
  }

 private:
  static Expr stride_of(Expr width) { return skewed(width, DType::float32); }
  void copy_tile(Expr head, Expr tile, Expr slot) const;

  const AttentionOperands& operands_;
  const AttentionForm& form_;
  Code& code_;
  Expr holds_head_;
  Expr slots_;
  Buffer keys_;
  Buffer values_;
  Buffer held_;        ///< which tile of which head each slot holds
  Buffer is_spoiled_;  ///< of each slot
};

}  // namespace ingot
