// Sorting without a branch that depends on two keys, since half of those would be mispredicted.
#pragma once

#include <functional>

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// An int32 or int64 that orders as `value` does, where NaN is the largest number and -0 equals 0.
Expr sort_key(Expr value);
inline Expr sort_key(Expr value, bool is_descending) {
  return is_descending ? !sort_key(value) : sort_key(value);
}

/// A list of keys, each with an index as its item, in scratch memory.
class SortList {
 public:
  SortList(Lowering& lowering, DType key_type, Expr capacity);

  [[nodiscard]] Expr key(Expr place) const { return keys_[start_ + place]; }
  [[nodiscard]] Expr item(Expr place) const { return items_[start_ + place]; }

  /// Emits code that puts the first `count` entries in ascending order. Equal keys keep theirs.
  void sort(Expr count) const;

 private:
  void sort_by_ranks(Expr count) const;
  void sort_by_digits(Expr count) const;
  /// Reorders the entries, in one pass over them.
  void move_entries(Expr count, const std::function<Expr(Expr place)>& destination) const;

  Code* code_;
  int lanes_;
  Expr capacity_;
  // Each has two halves, between which the entries move.
  Buffer keys_;
  Buffer items_;
  Expr start_;  ///< of the half that holds them
};

}  // namespace ingot
