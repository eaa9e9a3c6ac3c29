#pragma once

#include "compiler/ir/loop/code.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

/// The threads of a block, in teams of a power of two that each work on one row.
class Teams {
 public:
  /// A team's members are neighbours if `is_contiguous`. Otherwise the same members of all teams are.
  Teams(Code& code, const Gpu& gpu, Expr thread, int64_t count, int64_t width, bool is_contiguous);

  Expr team;    ///< this thread's
  Expr member;  ///< its place there

  /// Gives every member the team's values, combined. All threads of the block must get here together, and
  /// must pass a barrier before they get here again.
  [[nodiscard]] Expr combine(Op combiner, Expr value) const;

 private:
  [[nodiscard]] Expr through_shared_memory(Op combiner, Expr value, int64_t parts, Expr part, Expr writes,
                                           int64_t readers) const;

  Code& code_;
  int64_t count_;
  int64_t width_;
  bool is_contiguous_;
  bool can_shuffle_;
};

}  // namespace ingot::gpu
