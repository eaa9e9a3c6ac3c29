// The size and shape of what lies below each node of a forest.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule/lowering/forest_operands.hpp"

namespace ingot {

/// A child that several tests share counts once for each.
struct Subtree {
  int64_t leaves = 1;
  int64_t comparisons = 0;
  int64_t height = 0;   ///< the most tests on the way to a leaf
  double depth = 0;     ///< the comparisons on the way to a leaf, on average
  int64_t target = -1;  ///< the first that its leaves vote for, or -1 if they differ
};

class Subtrees {
 public:
  explicit Subtrees(const ForestOperands& forest);

  Subtree operator[](TreeNode node) const;
  [[nodiscard]] std::vector<Subtree> trees() const;

 private:
  const ForestOperands& forest_;
  std::vector<Subtree> of_branches_;
};

}  // namespace ingot
