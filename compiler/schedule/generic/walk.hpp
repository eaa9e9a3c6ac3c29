#pragma once

#include <vector>

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// The expressions of a trial lowering of the stage, at the counters of its domain.
Exprs trial_expressions(const Lowering& real, const Stage& stage);

/// Loops over some axes of a stage's domain. Neighbouring axes that every access runs through as one share a
/// loop.
class Walk {
 public:
  /// Over the stage's reduced axes or over its others, in the order of memory.
  Walk(const Lowering& lowering, const Stage& stage, bool is_over_reduced);

  /// Makes two loops of the innermost if an access takes its counter apart, as one behind a reshape may.
  /// Vectors of `lanes` then stay within a run of that access.
  void split_for_vectors(const Lowering& lowering, const Stage& stage, int lanes);

  /// Outermost first, and never empty.
  [[nodiscard]] const Shape& extents() const { return extents_; }
  /// `point` with this walk's axes set from the loops' indices.
  [[nodiscard]] Exprs locate(const Exprs& loop_indices, Exprs point) const;

 private:
  Shape domain_;
  std::vector<std::vector<int64_t>> loops_;
  Shape extents_;  ///< of those, but the last may be split in two
};

}  // namespace ingot
