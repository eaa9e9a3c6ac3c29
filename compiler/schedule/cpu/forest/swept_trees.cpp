#include "compiler/schedule/cpu/forest/swept_trees.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/schedule/cpu/forest/forest.hpp"

namespace ingot {
namespace {

constexpr int64_t thresholds_per_page = SweptTrees::page_size - 1;

using Words = std::vector<int32_t>;

int32_t bins_of(int64_t page) { return static_cast<int32_t>(page * swept_rows); }

int32_t four_times(int64_t number) {
  return static_cast<int32_t>(static_cast<uint32_t>(number ^ 128) * 0x01010101U);
}

Tensor table_of(const Words& numbers) {
  const Tensor table(DType::int32, {std::ssize(numbers)});
  std::ranges::copy(numbers, table.elements<int32_t>().begin());
  return table;
}

/// The different thresholds of each column, in rising order.
class Pages {
 public:
  explicit Pages(const ForestOperands& forest) : places_(forest.branches) {
    std::vector<std::vector<std::pair<int64_t, TreeNode>>> columns(forest.columns);
    for (TreeNode branch = 0; branch < forest.branches; ++branch) {
      columns[forest.field(branch, BranchField::column)].emplace_back(
          forest.field(branch, BranchField::threshold), branch);
    }
    for (size_t number = 0;
         const int32_t column : forest.constant(ForestInput::columns).elements<int32_t>()) {
      auto& uses = columns[number++];
      std::ranges::sort(uses, {}, [](const auto& use) { return use.first; });
      for (size_t i = 0; i < uses.size(); ++i) {
        const auto [threshold, branch] = uses[i];
        if (i == 0 || threshold != uses[i - 1].first) {
          if (i == 0 || pages_.back().keys.size() == thresholds_per_page) pages_.push_back({column});
          pages_.back().keys.push_back(threshold);
        }
        places_[branch] = {bins_of(size() - 1), four_times(std::ssize(pages_.back().keys) - 1)};
      }
    }
  }

  [[nodiscard]] int64_t size() const { return std::ssize(pages_); }

  /// Adds the first two fields of a Step.
  void add_comparison(TreeNode branch, Words& words) const {
    words.insert(words.end(), {places_[branch].first, places_[branch].second});
  }

  [[nodiscard]] Tensor headers() const {
    Words fields;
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
  struct Page {
    int32_t column = 0;
    std::vector<int64_t> keys;
  };

  static int32_t levels_for(size_t keys) { return static_cast<int32_t>(std::bit_width(keys)); }

  std::vector<Page> pages_;
  std::vector<std::pair<int32_t, int32_t>> places_;  ///< of each branch's threshold
};

/// A piece of a tree, from left to right.
struct FlatTree {
  struct Test {
    Search search;
    int64_t first_leaf;
  };
  int64_t target = 0;
  std::vector<Test> tests;
  std::vector<std::optional<int64_t>> leaves;  ///< nothing stands for leaves of other pieces
};

class Cutter {
 public:
  explicit Cutter(const ForestOperands& forest) : forest_(forest), subtrees_(forest) {}

  [[nodiscard]] std::vector<FlatTree> pieces() const {
    std::vector<FlatTree> pieces;
    for (const TreeNode root : forest_.constant(ForestInput::roots).elements<TreeNode>()) {
      const Subtree tree = subtrees_[root];
      for (int64_t i = 0, count = piece_count(tree); i < count; ++i) {
        pieces.push_back({tree.target});
        add(root, tree.leaves * i / count, tree.leaves * (i + 1) / count, pieces.back());
      }
    }
    return pieces;
  }

 private:
  /// The piece has the leaves from `begin` to `end`, counted from the leftmost one below `node`.
  void add(TreeNode node, int64_t begin, int64_t end, FlatTree& piece) const {
    const bool is_outside = end <= 0 || begin >= subtrees_[node].leaves;
    if (is_outside || is_leaf(node))
      return piece.leaves.push_back(is_outside ? std::nullopt : std::optional<int64_t>(~node));
    const FlatTree::Test test{forest_.test_at(node), std::ssize(piece.leaves)};
    add(test.search.even, begin, end, piece);
    piece.tests.push_back(test);
    const int64_t passed = subtrees_[test.search.even].leaves;
    add(test.search.odd, begin - passed, end - passed, piece);
  }

  const ForestOperands& forest_;
  Subtrees subtrees_;
};

/// The tables of SweptTrees that describe the tests.
struct Groups {
  const Pages& pages;
  Words headers;
  Words steps;
  Words sets;
  int32_t most_sets = 0;

  /// `places` are those in `chunk` of the group's trees, the largest last.
  void add(std::span<const FlatTree> chunk, std::span<const int32_t> places) {
    const auto first_step = static_cast<int32_t>(steps.size());
    const auto first_set = static_cast<int32_t>(sets.size());
    const auto longest = static_cast<int32_t>(chunk[places.back()].tests.size());
    int32_t set_count = 0;
    for (int32_t i = 0; i < longest; ++i) {
      for (const int32_t place : places) {
        if (i >= std::ssize(chunk[place].tests)) {
          steps.insert(steps.end(), {0, four_times(thresholds_per_page), 0});  // no bin is greater
          continue;
        }
        const auto& [search, first_leaf] = chunk[place].tests[i];
        if (search.first == search.last) {
          pages.add_comparison(search.last, steps);
        } else {
          sets.push_back(search.last - search.first + 1);
          for (TreeNode branch = search.first; branch <= search.last; ++branch)
            pages.add_comparison(branch, sets);
          steps.insert(steps.end(), {bins_of(pages.size() + set_count++), four_times(0)});
        }
        steps.push_back(four_times(first_leaf));
      }
    }
    headers.insert(headers.end(), {first_step, longest, first_set, set_count});
    headers.insert(headers.end(), places.begin(), places.end());
    most_sets = std::max(most_sets, set_count);
  }
};

Groups grouped(std::vector<FlatTree> trees, const Pages& pages, size_t group_size) {
  trees.resize((trees.size() + group_size - 1) / group_size * group_size);
  Groups groups{pages};
  for (size_t start = 0; start < trees.size(); start += SweptTrees::chunk_size) {
    const auto chunk =
        std::span(trees).subspan(start, std::min<size_t>(trees.size() - start, SweptTrees::chunk_size));
    Words order(chunk.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int32_t place) { return std::pair(chunk[place].tests.size(), place); });
    for (size_t first = 0; first < order.size(); first += group_size)
      groups.add(chunk, std::span(order).subspan(first, group_size));
  }
  return groups;
}

}  // namespace

bool can_be_swept(const Subtree& tree) {
  constexpr int64_t most_cut_leaves = 1 << 16;  // shared children are copied
  const bool can_be_cut = tree.leaves <= most_cut_leaves && tree.height <= most_swept_leaves / 4;
  return tree.target >= 0 && (tree.leaves <= most_swept_leaves || can_be_cut);
}

int64_t piece_count(const Subtree& tree) {
  if (tree.leaves <= most_swept_leaves) return 1;
  const int64_t room = most_swept_leaves - 2 * tree.height;  // each level may add a leaf on either side
  return (tree.leaves + room - 1) / room;
}

SweptTrees::SweptTrees(const ForestOperands& forest, int64_t group_size) {
  const Pages all_pages(forest);
  pages = all_pages.headers();
  thresholds = all_pages.heaps(key_type(forest.real));

  std::vector<FlatTree> trees = Cutter(forest).pieces();
  size_t most_leaves = 1;
  for (const FlatTree& tree : trees) most_leaves = std::max(most_leaves, tree.leaves.size());

  const auto padded = static_cast<int64_t>(std::bit_ceil(most_leaves));
  const Tensor& votes = forest.constant(ForestInput::weights);
  const double no_vote = forest.no_vote()->payload.real();
  weights = Tensor(forest.real, {std::ssize(trees), forest.width, padded});
  targets = Tensor(DType::int32, {std::ssize(trees)});
  for (int64_t tree = 0; tree < std::ssize(trees); ++tree) {
    targets.set_integer(tree, trees[tree].target);
    for (int64_t vote = 0; vote < forest.width; ++vote) {
      for (int64_t i = (tree * forest.width + vote) * padded; const auto& leaf : trees[tree].leaves)
        weights.set_real(i++, leaf ? votes.real_at(*leaf * forest.width + vote) : no_vote);
    }
  }

  const Groups tests = grouped(std::move(trees), all_pages, group_size);
  groups = table_of(tests.headers);
  steps = table_of(tests.steps);
  sets = table_of(tests.sets);
  most_sets = tests.most_sets;
}

}  // namespace ingot
