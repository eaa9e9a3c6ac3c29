#include "compiler/frontends/onnx/operators/tree_lists.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Integers = std::span<const int64_t>;  // a forest's lists are too long to copy

std::vector<double> reals_in(const Tensor& tensor) {
  std::vector<double> reals(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) reals[i] = tensor.real_at(i);
  return reals;
}

/// Reads attributes that must all be as long as the first.
class ParallelLists {
 public:
  explicit ParallelLists(const OnnxNode& node) : node_(node) {}

  Integers integers(const std::string& name) { return checked(name, node_.attr(name, Integers())); }
  std::vector<std::string_view> strings(const std::string& name) {
    return checked(name, node_.attr(name, std::vector<std::string_view>()));
  }
  std::vector<double> reals(const std::string& name) { return checked(name, reals_attr(node_, name)); }
  std::vector<double> tensor(const std::string& name) {
    return checked(name, reals_in(node_.attr<Tensor>(name)));
  }
  /// All false if it is absent or empty.
  std::vector<bool> flags(const std::string& name) {
    const Integers given = node_.attr(name, Integers());
    return given.empty() ? std::vector<bool>(length_)
                         : checked(name, std::vector<bool>(given.begin(), given.end()));
  }

 private:
  template <class List>
  List checked(const std::string& name, List list) {
    if (first_.empty()) std::tie(first_, length_) = std::pair(name, list.size());
    if (list.size() != length_)
      refuse("{} has {} entries, but {} has {}", name, list.size(), first_, length_);
    return list;
  }

  const OnnxNode& node_;
  std::string first_;
  size_t length_ = 0;
};

/// Finds nodes by their ids. It gives their positions in the attributes.
class NodeIndex {
 public:
  NodeIndex(Integers trees, Integers ids) : trees_(trees), ids_(ids), order_(ids.size()) {
    const auto key = [&](uint32_t position) { return key_at(position); };
    std::iota(order_.begin(), order_.end(), 0);
    if (!std::ranges::is_sorted(order_, {}, key)) std::ranges::sort(order_, {}, key);
    const auto twin = std::ranges::adjacent_find(order_, {}, key);
    if (twin != order_.end()) refuse("{} is listed twice", name_of(trees[*twin], ids[*twin]));
  }

  static std::string name_of(int64_t tree, int64_t id) { return fmt::format("node {} of tree {}", id, tree); }

  std::optional<size_t> find(int64_t tree, int64_t id) {
    const std::pair wanted{tree, id};
    const auto is_at = [&](size_t rank) { return rank < order_.size() && key_at(order_[rank]) == wanted; };
    // Ids are mostly consecutive, and so tell how far a node is from the one that was last found.
    size_t rank = shift_ + static_cast<size_t>(id);
    if (!is_at(rank))
      rank = std::ranges::lower_bound(order_, wanted, {}, [&](uint32_t at) { return key_at(at); }) -
             order_.begin();
    shift_ = rank - static_cast<size_t>(id);
    return is_at(rank) ? std::optional<size_t>(order_[rank]) : std::nullopt;
  }

  /// The first node that each tree lists, in order.
  [[nodiscard]] std::vector<uint32_t> roots() const {
    std::vector<uint32_t> firsts;
    for (const uint32_t position : order_) {
      if (firsts.empty() || trees_[firsts.back()] != trees_[position]) firsts.push_back(position);
      firsts.back() = std::min(firsts.back(), position);
    }
    std::ranges::sort(firsts);
    return firsts;
  }

 private:
  [[nodiscard]] std::pair<int64_t, int64_t> key_at(uint32_t position) const {
    return {trees_[position], ids_[position]};
  }

  Integers trees_;
  Integers ids_;
  std::vector<uint32_t> order_;
  size_t shift_ = 0;
};

std::optional<TreeTest> test_named(std::string_view mode) {
  constexpr auto modes = std::to_array<std::string_view>(
      {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});
  const auto found = std::ranges::find(modes, mode) - modes.begin();
  return found < std::ssize(modes) ? std::optional(static_cast<TreeTest>(found)) : std::nullopt;
}

/// A NaN ends each set, though the last may do without.
std::vector<std::vector<double>> sets_of(const OnnxNode& node) {
  std::vector<std::vector<double>> sets(1);
  for (const double member : reals_in(node.attr("membership_values", Tensor()))) {
    if (std::isnan(member)) {
      sets.emplace_back();
    } else {
      sets.back().push_back(member);
    }
  }
  if (sets.back().empty()) sets.pop_back();
  return sets;
}

}  // namespace

std::vector<double> reals_attr(const OnnxNode& node, const std::string& name) {
  const auto floats = node.attr(name, std::vector<float>());
  const Tensor tensor = node.attr(name + "_as_tensor", Tensor());
  if (tensor.size() == 0) return {floats.begin(), floats.end()};
  if (!floats.empty()) refuse("it has both {0} and {0}_as_tensor", name);
  return reals_in(tensor);
}

TreeEnsemble trees_by_position(const OnnxNode& node) {
  ParallelLists of_leaves(node);
  const Integers targets = of_leaves.integers("leaf_targetids");
  const std::vector<double> weights = of_leaves.tensor("leaf_weights");
  TreeEnsemble ensemble{.sets = sets_of(node), .leaves = std::ssize(targets)};
  for (int64_t leaf = 0; leaf < ensemble.leaves; ++leaf)
    ensemble.votes.push_back({leaf, targets[leaf], weights[leaf]});
  ensemble.name_of = [](TreeNode named) {
    return is_leaf(named) ? fmt::format("leaf {}", ~named) : fmt::format("node {}", named);
  };

  ParallelLists lists(node);
  const Integers features = lists.integers("nodes_featureids");
  const std::vector<double> modes = lists.tensor("nodes_modes");
  const std::vector<double> splits = lists.tensor("nodes_splits");
  const std::vector<bool> if_missing = lists.flags("nodes_missing_value_tracks_true");
  node.ignore<Tensor>("nodes_hitrates");
  const int64_t count = std::ssize(features);
  const auto children = [&](const std::string& side) {
    const Integers positions = lists.integers("nodes_" + side + "nodeids");
    const Integers are_leaves = lists.integers("nodes_" + side + "leafs");
    std::vector<TreeNode> nodes;
    for (int64_t i = 0; i < count; ++i) {
      const bool leaf = are_leaves[i] != 0;
      if (positions[i] < 0 || positions[i] >= (leaf ? ensemble.leaves : count))
        refuse("the {} child of node {} is {} {}, which does not exist", side, i, leaf ? "leaf" : "node",
               positions[i]);
      nodes.push_back(static_cast<TreeNode>(leaf ? ~positions[i] : positions[i]));
    }
    return nodes;
  };
  const std::vector<TreeNode> if_true = children("true");
  const std::vector<TreeNode> if_false = children("false");

  int32_t sets = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(TreeTest::member)))
      refuse("node {} has the unknown mode {}", i, modes[i]);
    const auto test = static_cast<TreeTest>(static_cast<int>(modes[i]));
    ensemble.branches.push_back({features[i], splits[i], if_true[i], if_false[i], sets, test, if_missing[i]});
    if (test == TreeTest::member) ++sets;
  }
  if (sets != std::ssize(ensemble.sets))
    refuse("membership_values has {}, but the nodes test {}", counted(ensemble.sets.size(), "set"), sets);
  for (const int64_t root : node.attr<Ints>("tree_roots")) {
    if (root < 0 || root >= count) refuse("a tree's root is node {}, which does not exist", root);
    ensemble.roots.push_back(static_cast<TreeNode>(root));
  }
  return ensemble;
}

TreeEnsemble trees_by_id(const OnnxNode& node, const std::string& votes) {
  ParallelLists lists(node);
  const Integers trees = lists.integers("nodes_treeids");
  const Integers ids = lists.integers("nodes_nodeids");
  const std::vector<std::string_view> modes = lists.strings("nodes_modes");
  const Integers features = lists.integers("nodes_featureids");
  const std::vector<double> thresholds = lists.reals("nodes_values");
  const Integers if_true = lists.integers("nodes_truenodeids");
  const Integers if_false = lists.integers("nodes_falsenodeids");
  const std::vector<bool> if_missing = lists.flags("nodes_missing_value_tracks_true");
  node.ignore<std::vector<float>>("nodes_hitrates");
  node.ignore<Tensor>("nodes_hitrates_as_tensor");

  TreeEnsemble ensemble;
  std::vector<TreeNode> nodes;
  nodes.reserve(modes.size());
  for (TreeNode branches = 0; const std::string_view mode : modes)
    nodes.push_back(mode == "LEAF" ? static_cast<TreeNode>(~ensemble.leaves++) : branches++);
  ensemble.branches.reserve(nodes.size() - ensemble.leaves);
  NodeIndex index(trees, ids);
  for (const size_t root : index.roots()) ensemble.roots.push_back(nodes[root]);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (is_leaf(nodes[i])) continue;
    const auto name = [&] { return NodeIndex::name_of(trees[i], ids[i]); };
    const auto child = [&](int64_t id) {
      const auto position = index.find(trees[i], id);
      if (!position) refuse("{} has the child {}, which does not exist", name(), id);
      return nodes[*position];
    };
    const auto test = test_named(modes[i]);
    if (!test) refuse("{} has the unknown mode {}", name(), in_quotes(modes[i]));
    ensemble.branches.push_back(
        {features[i], thresholds[i], child(if_true[i]), child(if_false[i]), 0, *test, if_missing[i]});
  }

  ParallelLists of_votes(node);
  const Integers voting_trees = of_votes.integers(votes + "_treeids");
  const Integers voters = of_votes.integers(votes + "_nodeids");
  const Integers targets = of_votes.integers(votes + "_ids");
  const std::vector<double> weights = of_votes.reals(votes + "_weights");
  ensemble.votes.reserve(voters.size());
  for (size_t i = 0; i < voters.size(); ++i) {
    const auto position = index.find(voting_trees[i], voters[i]);
    if (!position)
      refuse("a weight is for {}, which does not exist", NodeIndex::name_of(voting_trees[i], voters[i]));
    // Some exporters give weights to branches too, where they have no effect.
    if (is_leaf(nodes[*position])) ensemble.votes.push_back({~nodes[*position], targets[i], weights[i]});
  }

  ensemble.name_of = [trees, ids, nodes = std::move(nodes)](TreeNode named) {
    const auto position = std::ranges::find(nodes, named) - nodes.begin();
    return NodeIndex::name_of(trees[position], ids[position]);
  };
  return ensemble;
}

}  // namespace ingot
