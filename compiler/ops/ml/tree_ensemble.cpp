#include "compiler/ops/ml/tree_ensemble.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

using Branch = TreeEnsemble::Branch;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int64_t most_entries = int64_t{1} << 28;  // of any one table

void check_size(int64_t count, const char* what) {
  if (count > most_entries) refuse("the trees have {} {}, and the limit is {}", count, what, most_entries);
}

Tensor tensor_of(DType dtype, Ints shape, const auto& integers) {
  const Tensor tensor(dtype, std::move(shape));
  with_storage_type(dtype, [&]<class T>(T) {
    std::ranges::transform(integers, tensor.elements<T>().begin(),
                           [](int64_t n) { return static_cast<T>(n); });
  });
  return tensor;
}

/// A test, as the thresholds at which its outcome changes while the key rises.
struct Cuts {
  Ints thresholds;
  TreeNode first = 0;  ///< for the keys up to the first threshold
  TreeNode second = 0;
  bool is_missing_second = false;
};

/// Restates an ensemble's tests as comparisons of keys. A test for a set becomes a binary search.
class BranchTable {
 public:
  BranchTable(const TreeEnsemble& ensemble, DType real)
      : ensemble_(ensemble),
        real_(real),
        places_(ensemble.branches.size(), unseen),
        parents_(places_.size()) {
    const auto count_parent = [&](TreeNode node) {
      if (!is_leaf(node)) ++parents_[node];
    };
    for (const TreeNode root : ensemble.roots) count_parent(root);
    for (const Branch& branch : ensemble.branches) {
      count_parent(branch.if_true);
      count_parent(branch.if_false);
    }
    fields.reserve(ensemble.branches.size() * BranchField::count);
    for (const TreeNode root : ensemble.roots) roots.push_back(add_tree(root));
    number_columns();
  }

  [[nodiscard]] int64_t size() const { return std::ssize(fields) / BranchField::count; }

  Ints columns;
  Ints roots;
  Ints fields;
  Ints searches;

 private:
  static constexpr TreeNode unseen = INT32_MAX;
  static constexpr TreeNode on_path = INT32_MAX - 1;

  [[nodiscard]] TreeNode place_of(TreeNode node) const { return is_leaf(node) ? node : places_[node]; }

  TreeNode add_tree(TreeNode root) {
    std::vector<std::pair<TreeNode, Cuts>> path;
    const auto enter = [&](TreeNode node) {
      if (place_of(node) == on_path) refuse("a cycle leads back to {}", ensemble_.name_of(node));
      if (place_of(node) != unseen) return false;
      places_[node] = on_path;
      path.emplace_back(node, cuts_of(ensemble_.branches[node]));
      return true;
    };
    for (enter(root); !path.empty();) {
      if (enter(path.back().second.first) || enter(path.back().second.second)) continue;
      auto& [node, cuts] = path.back();
      places_[node] = add_test(ensemble_.branches[node].feature, cuts);
      path.pop_back();
    }
    return place_of(root);
  }

  [[nodiscard]] Cuts cuts_of(const Branch& branch) const {
    const TreeTest test = branch.test;
    if (test == TreeTest::equal || test == TreeTest::member) return cuts_of_set(branch);
    if (test == TreeTest::not_equal)
      return {around({branch.threshold}), branch.if_true, branch.if_false, !branch.is_true_if_missing};
    if (std::isnan(branch.threshold)) return {{}, branch.if_false, branch.if_true, branch.is_true_if_missing};
    const bool is_threshold_low = test == TreeTest::at_most || test == TreeTest::greater;
    const int64_t key = (is_threshold_low ? key_at_most : key_below)(branch.threshold, real_);
    if (test == TreeTest::at_most || test == TreeTest::less)
      return {{key}, branch.if_true, branch.if_false, !branch.is_true_if_missing};
    return {{key}, branch.if_false, branch.if_true, branch.is_true_if_missing};
  }

  /// Formats without sets spell one as a chain of tests for equality, which all lead to the same child.
  [[nodiscard]] Cuts cuts_of_set(const Branch& head) const {
    std::vector<double> members =
        head.test == TreeTest::member ? ensemble_.sets[head.set] : std::vector{head.threshold};
    bool has_missing = head.is_true_if_missing;
    TreeNode rest = head.if_false;
    while (!is_leaf(rest) && parents_[rest] == 1) {
      const Branch& link = ensemble_.branches[rest];
      if (link.test != TreeTest::equal || link.feature != head.feature || link.if_true != head.if_true) break;
      members.push_back(link.threshold);
      has_missing = has_missing || link.is_true_if_missing;
      rest = link.if_false;
    }
    return {around(std::move(members)), rest, head.if_true, has_missing};
  }

  /// The thresholds on both sides of each of `members`.
  [[nodiscard]] Ints around(std::vector<double> members) const {
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    Ints thresholds;
    for (const double member : members) {
      const int64_t below = key_below(member, real_);
      const int64_t key = key_at_most(member, real_);
      if (below == key) continue;  // no feature can equal it
      if (thresholds.empty() || thresholds.back() < below) thresholds.insert(thresholds.end(), {below, key});
      thresholds.back() = key;
    }
    return thresholds;
  }

  TreeNode add_test(int64_t feature, Cuts& cuts) {
    // A missing value that takes the second child has the greatest key, so a cut may be needed above all
    // others.
    if (cuts.is_missing_second && cuts.thresholds.size() % 2 == 0)
      cuts.thresholds.push_back(key_at_most(infinity, real_));
    const int64_t first = size();
    const TreeNode root =
        add_search(2 * feature + (cuts.is_missing_second ? 1 : 0), cuts, 0, cuts.thresholds.size());
    if (root > first)
      searches.insert(searches.end(), {first, root, place_of(cuts.first), place_of(cuts.second)});
    return root;
  }

  TreeNode add_search(int64_t column, const Cuts& cuts, size_t begin, size_t end) {
    if (begin == end) return place_of(begin % 2 == 0 ? cuts.first : cuts.second);
    const size_t middle = (begin + end) / 2;
    const TreeNode low = add_search(column, cuts, begin, middle);
    const TreeNode high = add_search(column, cuts, middle + 1, end);
    if (low == high) return low;
    check_size(size() + 1, "branches");
    fields.insert(fields.end(), {column, cuts.thresholds[middle], low, high});
    return static_cast<TreeNode>(size() - 1);
  }

  void number_columns() {
    std::unordered_map<int64_t, int64_t> numbers;
    for (size_t i = BranchField::column; i < fields.size(); i += BranchField::count) {
      if (numbers.try_emplace(fields[i]).second) columns.push_back(fields[i]);
    }
    std::ranges::sort(columns);
    for (int64_t number = 0; const int64_t column : columns) numbers[column] = number++;
    for (size_t i = BranchField::column; i < fields.size(); i += BranchField::count)
      fields[i] = numbers[fields[i]];
  }

  const TreeEnsemble& ensemble_;
  DType real_;
  std::vector<TreeNode> places_;  ///< of the ensemble's branches in the table
  std::vector<int32_t> parents_;
};

void check_features(Value features, const TreeEnsemble& ensemble) {
  const int64_t most = std::min(features.dim(1)->bounds.high, most_entries);
  int64_t needed = 0;
  for (TreeNode node = 0; const Branch& branch : ensemble.branches) {
    if (branch.feature < 0 || branch.feature >= most) {
      refuse("{} tests feature {}, which is out of range for {} features", ensemble.name_of(node),
             branch.feature, most);
    }
    needed = std::max(needed, branch.feature + 1);
    ++node;
  }
  features.builder().require(needed <= features.dim(1), "the trees need {} features, but the input has {}",
                             {needed, features.dim(1)});
}

/// ForestInput::weights and ForestInput::targets.
std::pair<Tensor, Tensor> leaf_tables(const TreeEnsemble& ensemble, DType real, Op combiner, double no_vote) {
  check_size(ensemble.targets, "targets");
  Ints firsts(ensemble.leaves, ensemble.targets);
  for (const auto& [leaf, target, weight] : ensemble.votes) {
    const auto name = [&, leaf = leaf] { return ensemble.name_of(static_cast<TreeNode>(~leaf)); };
    if (target < 0 || target >= ensemble.targets)
      refuse("{} votes for target {}, which is out of range for {} targets", name(), target,
             ensemble.targets);
    if (combiner != Op::add && weight == no_vote)
      refuse("{} has the weight {}, which stands for no vote under this aggregate", name(), weight);
    firsts[leaf] = std::min(firsts[leaf], target);
  }
  int64_t width = 1;
  for (const auto& vote : ensemble.votes) width = std::max(width, vote.target - firsts[vote.leaf] + 1);
  for (int64_t& first : firsts) first = std::min(first, ensemble.targets - width);

  check_size(ensemble.leaves * width, "weights");
  Tensor weights(real, {ensemble.leaves, width});
  for (int64_t i = 0; no_vote != 0 && i < weights.size(); ++i) weights.set_real(i, no_vote);
  for (const auto& [leaf, target, weight] : ensemble.votes) {
    const int64_t i = leaf * width + target - firsts[leaf];
    const double earlier = weights.real_at(i);
    weights.set_real(i, combiner == Op::add   ? earlier + weight
                        : combiner == Op::min ? std::min(weight, earlier)
                                              : std::max(weight, earlier));
  }
  return {weights, tensor_of(DType::int32, {ensemble.leaves}, firsts)};
}

}  // namespace

Value tree_scores(Value features, const TreeEnsemble& ensemble) {
  Builder& graph = features.builder();
  const DType real = features.dtype();
  const Aggregate aggregate = ensemble.aggregate;
  const Op combiner = aggregate == Aggregate::min ? Op::min : aggregate == Aggregate::max ? Op::max : Op::add;
  const double no_vote = identity_of(combiner, real)->payload.real();

  check_features(features, ensemble);
  const auto [weights, targets] = leaf_tables(ensemble, real, combiner, no_vote);
  const BranchTable table(ensemble, real);
  const auto list = [&](const Ints& numbers) {
    return graph.constant(tensor_of(DType::int32, {std::ssize(numbers)}, numbers));
  };
  const Value branches =
      graph.constant(tensor_of(key_type(real), {table.size(), BranchField::count}, table.fields));
  const Value totals = forest_totals({features, list(table.columns), list(table.roots), branches,
                                      graph.constant(weights), graph.constant(targets), list(table.searches)},
                                     ensemble.targets, combiner);

  if (aggregate == Aggregate::sum) return totals;
  if (aggregate == Aggregate::average) return totals / std::max<size_t>(ensemble.roots.size(), 1);
  return map(totals, [&](Expr total) { return select(eq(total, no_vote), 0, total); });
}

}  // namespace ingot
