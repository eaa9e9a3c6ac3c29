// The cost model that chooses between a walk and a sweep.
#include "compiler/schedule/cpu/forest/forest.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "compiler/target/integer_products.hpp"
#include "compiler/target/table_lookups.hpp"

namespace ingot {
namespace {

/// A child that several parents share counts once for each.
struct Subtree {
  int64_t leaves = 1;
  double depth = 0;     ///< of a leaf, on average
  int64_t target = -1;  ///< the first that its leaves vote for, or -1 if they differ
};

std::vector<Subtree> trees_of(const ForestOperands& forest) {
  const Tensor& branches = forest.constant(ForestInput::branches);
  const auto targets = forest.constant(ForestInput::targets).elements<int32_t>();
  std::vector<Subtree> below;
  const auto subtree = [&](int64_t node) {
    return node < 0 ? Subtree{.target = targets[~node]} : below[node];
  };
  for (int64_t i = 0; i < branches.size(); i += BranchField::count) {
    const Subtree low = subtree(branches.integer_at(i + BranchField::low_child));
    const Subtree high = subtree(branches.integer_at(i + BranchField::high_child));
    const int64_t leaves = low.leaves + high.leaves;
    const double share = static_cast<double>(high.leaves) / static_cast<double>(leaves);
    below.push_back({std::min<int64_t>(leaves, INT32_MAX), 1 + std::lerp(low.depth, high.depth, share),
                     low.target == high.target ? low.target : -1});
  }
  std::vector<Subtree> trees;
  for (const TreeNode root : forest.constant(ForestInput::roots).elements<TreeNode>())
    trees.push_back(subtree(root));
  return trees;
}

/// For one row.
int64_t walk_cycles(const ForestOperands& forest, const std::vector<Subtree>& trees) {
  double steps = 0;
  for (const Subtree& tree : trees) steps += tree.depth;
  return std::llround(2.5 * steps) + forest.trees * (3 + forest.width / 4) + 2 * forest.columns +
         forest.targets;
}

/// For one block of rows.
int64_t sweep_cycles(const ForestOperands& forest, const std::vector<Subtree>& trees) {
  const Target& target = forest.lowering.target;
  const auto lookup_cycles = [&](int64_t entries) {
    if (entries > most_permuted_entries(target, forest.real)) return swept_rows * 3 / 2;
    return swept_rows / target.lanes * (1 + entries / target.lanes / 2);
  };
  int64_t branches = 0;
  uint64_t most_leaves = 1;
  for (const Subtree& tree : trees) {
    branches += tree.leaves - 1;
    most_leaves = std::max<uint64_t>(most_leaves, tree.leaves);
  }
  const int64_t vectors = swept_rows / integer_register_bytes(target);
  int64_t column_cycles = swept_rows / 2;
  for (int64_t entries = 1; entries <= std::min(branches / forest.columns, most_swept_leaves / 2);
       entries *= 2)
    column_cycles += lookup_cycles(entries);
  return branches * vectors * 5 / 4 + forest.columns * column_cycles + forest.targets * swept_rows +
         forest.trees * forest.width * lookup_cycles(static_cast<int64_t>(std::bit_ceil(most_leaves)));
}

}  // namespace

void emit_forest(Lowering& lowering, const Node& node) {
  const ForestOperands forest(lowering, node);
  const std::vector<Subtree> trees = trees_of(forest);
  const int64_t row_cycles = walk_cycles(forest, trees);
  const auto fits_sweep = [](const Subtree& tree) {
    return tree.leaves <= most_swept_leaves && tree.target >= 0;
  };
  if (forest.columns == 0 || !std::ranges::all_of(trees, fits_sweep)) return emit_walk(forest, row_cycles);

  const int64_t block_cycles = sweep_cycles(forest, trees);
  const int64_t fewest_rows = std::clamp<int64_t>(block_cycles / row_cycles, 2, swept_rows);
  const bool sweeps = lowering.choices.flag("sweeps", fewest_rows < swept_rows);
  lowering.code.branch(
      sweeps && forest.rows >= fewest_rows, [&] { emit_sweep(forest, block_cycles); },
      [&] { emit_walk(forest, row_cycles); });
}

}  // namespace ingot
