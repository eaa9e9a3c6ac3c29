#pragma once

#include <cstdint>

#include "compiler/ir/loop/code.hpp"
#include "compiler/target/target.hpp"

namespace ingot::gpu {

/// A block's threads, as `Teams` arranges them.
struct TeamShape {
  int64_t count = 1;
  int64_t width = 1;
  bool is_contiguous = true;

  [[nodiscard]] int64_t threads() const { return count * width; }
  [[nodiscard]] Expr team(Expr thread) const { return is_contiguous ? thread / width : thread % count; }
  [[nodiscard]] Expr member(Expr thread) const { return is_contiguous ? thread % width : thread / count; }
};

/// Many sums over the members of each team, for any thread of the block to read. They share their barriers.
class TeamSums {
 public:
  /// All threads of the block must get here together, and must pass a barrier before they get here again.
  TeamSums(Code& code, const Gpu& gpu, TeamShape teams, Expr thread, Exprs terms);

  /// The shared memory that so many sums take.
  static int64_t bytes(const Gpu& gpu, TeamShape teams, int64_t sums);

  [[nodiscard]] Expr total(Expr team, Expr sum) const;

 private:
  [[nodiscard]] Expr place(Expr part, Expr team, Expr sum) const {
    return buffer_[(part * teams_ + team) * sums_ + sum];
  }

  int64_t teams_;
  int64_t sums_;
  int64_t parts_;  ///< of each sum, in the buffer
  Buffer buffer_;
};

}  // namespace ingot::gpu
