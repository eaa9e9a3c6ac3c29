// How a CPU's kernels suit the threads of a run. A kernel's *blocks* follow from its shapes and the caches.
// Where whole blocks would leave threads idle, the run gives each thread an even share of their *units*:
//
//     3 blocks of 4 units     |a a a a|b b b b|c c c c|
//     tasks for 4 threads     |a a a|a b b|b b c|c c c|
//
// No result may depend on where a block is cut.
#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// Those of the Context, as a size formula.
Expr thread_count();

/// Blocks of about equal work. All are given by size formulas.
struct Workload {
  Expr blocks;
  Expr units;             ///< of a block, which can be done apart
  Expr cycles;            ///< of a block, roughly
  Expr fewest_units = 1;  ///< that take less time than more do
};

/// Some neighbouring units, or rows.
struct Slice {
  Expr first;
  Expr count;
};

class Tasks {
 public:
  /// It is given no slice if blocks are never cut.
  using Visit = std::function<void(Expr block, std::optional<Slice> units)>;

  explicit Tasks(const Workload& work);

  [[nodiscard]] Expr count() const { return count_; }
  /// Visits the parts of blocks that `task` takes. None is empty.
  void emit(Code& code, Expr task, const Visit& visit) const;
  /// The same, for a kernel that has no other tasks.
  void emit(Code& code, const Visit& visit) const { emit(code, code.tasks(count_), visit); }

  /// What some units stand for in a block of `length` things. It may be nothing, if those are the fewer.
  [[nodiscard]] Slice scaled(Code& code, Slice units, Expr length, Expr most) const;

 private:
  Expr blocks_;
  Expr units_;
  Expr count_;
  Expr per_thread_;  ///< tasks; undefined if blocks are never cut
};

}  // namespace ingot
