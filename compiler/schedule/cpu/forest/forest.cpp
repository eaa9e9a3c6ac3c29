// The cost model that chooses between a walk and a sweep.
#include "compiler/schedule/cpu/forest/forest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "compiler/target/integer_products.hpp"
#include "compiler/target/table_lookups.hpp"

namespace ingot {
namespace {

/// A child that several tests share counts once for each.
struct Subtree {
  int64_t leaves = 1;
  int64_t comparisons = 0;
  double depth = 0;     ///< of a leaf, on average
  int64_t target = -1;  ///< the first that its leaves vote for, or -1 if they differ
};

std::vector<Subtree> trees_of(const ForestOperands& forest) {
  constexpr int64_t countless = INT32_MAX;
  const auto targets = forest.constant(ForestInput::targets).elements<int32_t>();
  std::vector<Subtree> below;
  below.reserve(forest.branches);
  const auto subtree = [&](TreeNode node) {
    return is_leaf(node) ? Subtree{.target = targets[~node]} : below[node];
  };
  for (TreeNode branch = 0; branch < forest.branches; ++branch) {
    const Search test = forest.test_at(branch);
    const int64_t comparisons = test.last - test.first + 1;
    const Subtree even = subtree(test.even);
    const Subtree odd = subtree(test.odd);
    const double share = static_cast<double>(odd.leaves) / static_cast<double>(even.leaves + odd.leaves);
    below.push_back({std::min(even.leaves + odd.leaves, countless),
                     std::min(comparisons + even.comparisons + odd.comparisons, countless),
                     std::log2(comparisons + 1) + std::lerp(even.depth, odd.depth, share),
                     even.target == odd.target ? even.target : -1});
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
  int64_t comparisons = 0;
  uint64_t most_leaves = 1;
  for (const Subtree& tree : trees) {
    comparisons += tree.comparisons;
    most_leaves = std::max<uint64_t>(most_leaves, tree.leaves);
  }
  const int64_t vectors = swept_rows / integer_register_bytes(target);
  int64_t column_cycles = swept_rows / 2;
  for (int64_t entries = 1; entries <= std::min(comparisons / forest.columns, most_swept_leaves / 2);
       entries *= 2)
    column_cycles += lookup_cycles(entries);
  return 2 * comparisons * vectors + forest.columns * column_cycles + forest.targets * swept_rows +
         forest.trees * forest.width * lookup_cycles(static_cast<int64_t>(std::bit_ceil(most_leaves)));
}

}  // namespace

int real_lanes(const ForestOperands& forest) {
  return static_cast<int>(forest.lowering.target.lanes * size_of(DType::float32) / size_of(forest.real));
}

Buffer packed_table(const ForestOperands& forest, const std::string& name, const Tensor& table) {
  return forest.lowering.packed(
      {fmt::format("{} of %{}", name, forest.node.output()), std::ssize(table.bytes()),
       [table](const ByteSink& sink) { sink(table.bytes()); }},
      table.dtype());
}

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
