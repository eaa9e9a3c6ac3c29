#include "compiler/schedule/cpu/forest/swept_trees.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "compiler/schedule/cpu/forest/forest.hpp"

namespace ingot {
namespace {

constexpr int64_t thresholds_per_page = SweptTrees::page_size - 1;

using Step = std::array<int32_t, SweptTrees::Step::fields>;

int32_t four_times(int64_t number) {
  return static_cast<int32_t>(static_cast<uint32_t>(number ^ 128) * 0x01010101U);
}

Tensor table_of(const std::vector<int32_t>& numbers) {
  const Tensor table(DType::int32, {std::ssize(numbers)});
  std::ranges::copy(numbers, table.elements<int32_t>().begin());
  return table;
}

/// The different thresholds of each column, in rising order.
class Pages {
 public:
  explicit Pages(const ForestOperands& forest) : columns_(forest.columns) {
    const Tensor& branches = forest.constant(ForestInput::branches);
    for (int64_t i = 0; i < branches.size(); i += BranchField::count) {
      columns_[branches.integer_at(i + BranchField::column)].keys.push_back(
          branches.integer_at(i + BranchField::threshold));
    }
    const auto codes = forest.constant(ForestInput::columns).elements<int32_t>();
    for (size_t number = 0; auto& [keys, first_page] : columns_) {
      std::ranges::sort(keys);
      keys.erase(std::ranges::unique(keys).begin(), keys.end());
      first_page = std::ssize(pages_);
      for (size_t first = 0; first < keys.size(); first += thresholds_per_page) {
        const size_t count = std::min<size_t>(keys.size() - first, thresholds_per_page);
        pages_.emplace_back(codes[number], std::span(keys).subspan(first, count));
      }
      ++number;
    }
  }

  [[nodiscard]] Step step(int64_t column, int64_t threshold, int64_t first_leaf) const {
    const auto& [keys, first_page] = columns_[column];
    const int64_t rank = std::ranges::lower_bound(keys, threshold) - keys.begin();
    return {static_cast<int32_t>((first_page + rank / thresholds_per_page) * swept_rows),
            four_times(rank % thresholds_per_page), four_times(first_leaf)};
  }

  [[nodiscard]] Tensor headers() const {
    std::vector<int32_t> fields;
    for (const auto& [column, keys] : pages_) fields.insert(fields.end(), {column, levels_for(keys.size())});
    return table_of(fields);
  }

  [[nodiscard]] Tensor heaps(DType key) const {
    const int64_t greatest = identity_of(Op::min, key)->payload.integer;
    Tensor heaps(key, {std::ssize(pages_), SweptTrees::page_size});
    for (int64_t start = 0; const auto& [column, keys] : pages_) {
      const int levels = levels_for(keys.size());
      for (int level = 0; level < levels; ++level) {
        for (int i = 0; i < 1 << level; ++i) {
          const size_t rank = ((2 * i + 1) << (levels - level - 1)) - 1;
          heaps.set_integer(start + (1 << level) + i, rank < keys.size() ? keys[rank] : greatest);
        }
      }
      start += SweptTrees::page_size;
    }
    return heaps;
  }

 private:
  struct Column {
    std::vector<int64_t> keys;
    int64_t first_page = 0;
  };

  static int32_t levels_for(size_t keys) { return static_cast<int32_t>(std::bit_width(keys)); }

  std::vector<Column> columns_;
  std::vector<std::pair<int32_t, std::span<const int64_t>>> pages_;
};

/// A tree from left to right.
struct FlatTree {
  std::vector<Step> steps;
  std::vector<int64_t> leaves;

  void add(const Tensor& branches, const Pages& pages, int64_t node) {
    if (node < 0) return leaves.push_back(~node);
    const auto field = [&](int number) { return branches.integer_at(node * BranchField::count + number); };
    const int64_t first_leaf = std::ssize(leaves);
    add(branches, pages, field(BranchField::low_child));
    steps.push_back(pages.step(field(BranchField::column), field(BranchField::threshold), first_leaf));
    add(branches, pages, field(BranchField::high_child));
  }
};

/// SweptTrees::groups and SweptTrees::steps.
std::pair<Tensor, Tensor> grouped(std::vector<FlatTree> trees, int64_t group_size) {
  const Step idle{0, four_times(thresholds_per_page), 0};  // no bin is greater
  trees.resize((trees.size() + group_size - 1) / group_size * group_size);
  std::vector<int32_t> groups;
  std::vector<int32_t> steps;
  for (size_t start = 0; start < trees.size(); start += SweptTrees::chunk_size) {
    std::vector<int32_t> order(std::min<size_t>(trees.size() - start, SweptTrees::chunk_size));
    std::iota(order.begin(), order.end(), 0);
    const auto steps_of = [&](int32_t place) -> const auto& { return trees[start + place].steps; };
    std::ranges::sort(order, {}, [&](int32_t place) { return std::pair(steps_of(place).size(), place); });
    for (size_t first = 0; first < order.size(); first += group_size) {
      const auto group = std::span(order).subspan(first, group_size);
      const size_t longest = steps_of(group.back()).size();
      groups.insert(groups.end(), {static_cast<int32_t>(steps.size()), static_cast<int32_t>(longest)});
      groups.insert(groups.end(), group.begin(), group.end());
      for (size_t i = 0; i < longest; ++i) {
        for (const int32_t place : group) {
          const Step& step = i < steps_of(place).size() ? steps_of(place)[i] : idle;
          steps.insert(steps.end(), step.begin(), step.end());
        }
      }
    }
  }
  return {table_of(groups), table_of(steps)};
}

}  // namespace

SweptTrees::SweptTrees(const ForestOperands& forest, int64_t group_size) {
  const Pages all_pages(forest);
  pages = all_pages.headers();
  thresholds = all_pages.heaps(key_type(forest.real));

  std::vector<FlatTree> trees;
  size_t most_leaves = 1;
  for (const TreeNode root : forest.constant(ForestInput::roots).elements<TreeNode>()) {
    trees.emplace_back().add(forest.constant(ForestInput::branches), all_pages, root);
    most_leaves = std::max(most_leaves, trees.back().leaves.size());
  }

  const auto padded = static_cast<int64_t>(std::bit_ceil(most_leaves));
  const Tensor& votes = forest.constant(ForestInput::weights);
  weights = Tensor(forest.real, {forest.trees, forest.width, padded});
  targets = Tensor(DType::int32, {forest.trees});
  for (int64_t tree = 0; tree < forest.trees; ++tree) {
    const std::vector<int64_t>& leaves = trees[tree].leaves;
    targets.set_integer(tree, forest.constant(ForestInput::targets).integer_at(leaves[0]));
    for (int64_t vote = 0; vote < forest.width; ++vote) {
      for (int64_t i = (tree * forest.width + vote) * padded; const int64_t leaf : leaves)
        weights.set_real(i++, votes.real_at(leaf * forest.width + vote));
    }
  }
  std::tie(groups, steps) = grouped(std::move(trees), group_size);
}

}  // namespace ingot
