// The boxes that have survived suppression so far. They lie in bins by their position along one axis, and
// each bin has a hull, so that a candidate meets only those nearby. Batched suppression gains most, since it
// moves each class to a region of its own.
#pragma once

#include <functional>

#include "compiler/ops/core/boxes.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

class Survivors {
 public:
  /// `capacity` is a formula of sizes. This time there will be at most `limit`.
  Survivors(Lowering& lowering, Expr capacity, Expr limit);

  /// Lays the bins over a sample of `count` boxes. That decides only the speed.
  void spread_over(Expr count, const std::function<BoundingBox(Expr)>& box_at) const;
  /// Whether any of them overlaps `box` by more than `most_overlap`.
  [[nodiscard]] Expr suppress(const BoundingBox& box, Expr most_overlap) const;
  void add(const BoundingBox& box) const;

  /// A variable.
  [[nodiscard]] Expr count() const { return count_; }

 private:
  [[nodiscard]] BoundingBox boxes_at(const Buffer& blocks, Expr block, Expr first, int lanes) const;
  void store(const BoundingBox& place, const BoundingBox& box) const;

  Lowering* lowering_;
  Code* code_;
  int lanes_;
  // A block is a vector for each edge of its boxes. A bin is a chain of blocks, the newest first.
  Buffer hulls_;
  Buffer heads_;  ///< for each bin, its first block or -1
  Buffer sizes_;  ///< for each bin
  Buffer blocks_;
  Buffer links_;  ///< for each block, the next or -1
  Expr bins_;
  Expr origin_;
  Expr bins_per_unit_;
  Expr used_blocks_;
  Expr count_;
};

}  // namespace ingot
