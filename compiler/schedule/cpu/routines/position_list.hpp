#pragma once

#include <algorithm>

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Lists the positions of the true lanes of masks, with no branch.
class PositionList {
 public:
  /// Masks come in multiples of this many lanes.
  static constexpr int granule = 8;
  static int lanes_for(const Target& target) { return std::max(target.lanes, granule); }

  /// `start` is a place in a buffer, which must have room for all lanes, true or not.
  PositionList(Lowering& lowering, Expr start);

  /// Lane 0 stands for the position `first`.
  void append(Expr first, Expr mask) const;
  /// A variable.
  [[nodiscard]] Expr count() const { return count_; }

 private:
  Code* code_;
  Buffer table_;
  Expr start_;
  Expr count_;
};

}  // namespace ingot
