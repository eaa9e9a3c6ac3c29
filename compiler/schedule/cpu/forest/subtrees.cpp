#include "compiler/schedule/cpu/forest/subtrees.hpp"

#include <algorithm>
#include <cmath>

namespace ingot {

Subtrees::Subtrees(const ForestOperands& forest) : forest_(forest) {
  constexpr int64_t countless = INT32_MAX;
  of_branches_.reserve(forest.branches);
  for (TreeNode branch = 0; branch < forest.branches; ++branch) {
    const Search test = forest.test_at(branch);
    const int64_t comparisons = test.last - test.first + 1;
    const Subtree even = (*this)[test.even];
    const Subtree odd = (*this)[test.odd];
    const double share = static_cast<double>(odd.leaves) / static_cast<double>(even.leaves + odd.leaves);
    of_branches_.push_back({
        .leaves = std::min(even.leaves + odd.leaves, countless),
        .comparisons = std::min(comparisons + even.comparisons + odd.comparisons, countless),
        .height = 1 + std::max(even.height, odd.height),
        .depth = std::log2(comparisons + 1) + std::lerp(even.depth, odd.depth, share),
        .target = even.target == odd.target ? even.target : -1,
    });
  }
}

Subtree Subtrees::operator[](TreeNode node) const {
  if (!is_leaf(node)) return of_branches_[node];
  return {.target = forest_.constant(ForestInput::targets).elements<int32_t>()[~node]};
}

std::vector<Subtree> Subtrees::trees() const {
  std::vector<Subtree> trees;
  for (const TreeNode root : forest_.constant(ForestInput::roots).elements<TreeNode>())
    trees.push_back((*this)[root]);
  return trees;
}

}  // namespace ingot
