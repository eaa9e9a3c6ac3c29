// The cost model that chooses between a walk and a sweep.
#include "compiler/schedule/cpu/forest/forest.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "compiler/schedule/cpu/forest/swept_trees.hpp"
#include "compiler/target/integer_products.hpp"
#include "compiler/target/table_lookups.hpp"

namespace ingot {
namespace {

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
  int64_t pieces = 0;
  uint64_t most_leaves = 1;
  for (const Subtree& tree : trees) {
    comparisons += tree.comparisons + (piece_count(tree) - 1) * tree.height;
    pieces += piece_count(tree);
    most_leaves = std::max<uint64_t>(most_leaves, std::min(tree.leaves, most_swept_leaves));
  }
  const int64_t vectors = swept_rows / integer_register_bytes(target);
  int64_t column_cycles = swept_rows / 2;
  for (int64_t entries = 1; entries <= std::min(comparisons / forest.columns, most_swept_leaves / 2);
       entries *= 2)
    column_cycles += lookup_cycles(entries);
  return 2 * comparisons * vectors + forest.columns * column_cycles + forest.targets * swept_rows +
         pieces * forest.width * lookup_cycles(static_cast<int64_t>(std::bit_ceil(most_leaves)));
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
  const std::vector<Subtree> trees = Subtrees(forest).trees();
  const int64_t row_cycles = walk_cycles(forest, trees);
  // A sweep has its own copy of the trees.
  if (lowering.target.prefers_size || forest.columns == 0 || !std::ranges::all_of(trees, can_be_swept))
    return emit_walk(forest, row_cycles);

  const int64_t block_cycles = sweep_cycles(forest, trees);
  const int64_t fewest_rows = std::clamp<int64_t>(block_cycles / row_cycles, 2, swept_rows);
  const bool sweeps = lowering.choices.flag("sweeps", fewest_rows < swept_rows);
  lowering.code.branch(
      sweeps && forest.rows >= fewest_rows, [&] { emit_sweep(forest, block_cycles); },
      [&] { emit_walk(forest, row_cycles); });
}

}  // namespace ingot
