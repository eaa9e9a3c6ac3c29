// A block of keys and their values in a thread's scratch memory, row by row and as float32. A tile of them is
// copied when a query first sees it.
#pragma once

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/cpu/attention/operands.hpp"

namespace ingot {

class KeyBlock {
 public:
  /// The block has room for `tiles`. Its keys are counted from the first of those.
  KeyBlock(const AttentionOperands& operands, const AttentionForm& form, int64_t tiles);

  /// Makes sure of `keys` from `first_tile` of `head` on, which go to the tiles from `first_slot` on. Under a
  /// mask, gives whether one of their values is not finite.
  [[nodiscard]] Expr stage(Expr head, Expr first_tile, Expr first_slot, Expr keys) const;

  [[nodiscard]] Expr key(Expr row, Expr k) const {
    return keys_[row * stride_of(operands_.scores.depth) + k];
  }
  [[nodiscard]] Expr value(Expr row, Expr column) const {
    return values_[row * stride_of(operands_.mix.columns) + column];
  }

 private:
  static Expr stride_of(Expr width);
  void copy_tile(Expr head, Expr tile, Expr slot) const;

  const AttentionOperands& operands_;
  const AttentionForm& form_;
  Code& code_;
  Buffer keys_;
  Buffer values_;
  Buffer held_;        ///< which tile of which head each slot holds
  Buffer is_spoiled_;  ///< of each slot
};

}  // namespace ingot
