#include "compiler/frontends/onnx/operators/tree_lists.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::vector<double> reals_in(const Tensor& tensor) {
  std::vector<double> reals(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) reals[i] = tensor.real_at(i);
  return reals;
}

/// Reads attributes that must all be as long as the first.
class ParallelLists {
 public:
  explicit ParallelLists(const OnnxNode& node) : node_(node) {}

  Ints integers(const std::string& name) { return checked(name, node_.attr(name, Ints())); }
  std::vector<std::string> strings(const std::string& name) {
    return checked(name, node_.attr(name, std::vector<std::string>()));
  }
  std::vector<double> reals(const std::string& name) { return checked(name, reals_attr(node_, name)); }
  std::vector<double> tensor(const std::string& name) {
    return checked(name, reals_in(node_.attr<Tensor>(name)));
  }
  /// All zeros if it is absent or empty.
  Ints flags(const std::string& name) {
    Ints given = node_.attr(name, Ints());
    return given.empty() ? Ints(length_) : checked(name, std::move(given));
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

/// Finds nodes by their ids.
class NodeIndex {
 public:
  NodeIndex(const Ints& trees, const Ints& ids) {
    entries_.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) entries_.push_back({{trees[i], ids[i]}, i});
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    const auto twin = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twin != entries_.end()) refuse("{} is listed twice", name_of(twin->first.first, twin->first.second));
  }

  static std::string name_of(int64_t tree, int64_t id) { return fmt::format("node {} of tree {}", id, tree); }

  /// Its position in the attributes.
  std::optional<size_t> find(int64_t tree, int64_t id) {
    // Ids are mostly consecutive, and so tell how far a node is from the one that was last found.
    const Key key{tree, id};
    size_t at = last_ + static_cast<size_t>(id) - last_id_;
    if (at >= entries_.size() || entries_[at].first != key)
      at = std::ranges::lower_bound(entries_, key, {}, &Entry::first) - entries_.begin();
    if (at == entries_.size() || entries_[at].first != key) return std::nullopt;
    last_ = at;
    last_id_ = id;
    return entries_[at].second;
  }

  /// The position of the first node that each tree lists, in order.
  [[nodiscard]] std::vector<size_t> roots() const {
    std::vector<size_t> firsts;
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (i == 0 || entries_[i].first.first != entries_[i - 1].first.first) firsts.push_back(SIZE_MAX);
      firsts.back() = std::min(firsts.back(), entries_[i].second);
    }
    std::ranges::sort(firsts);
    return firsts;
  }

 private:
  using Key = std::pair<int64_t, int64_t>;
  using Entry = std::pair<Key, size_t>;

  std::vector<Entry> entries_;
  size_t last_ = 0;
  size_t last_id_ = 0;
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
  const Ints targets = of_leaves.integers("leaf_targetids");
  const std::vector<double> weights = of_leaves.tensor("leaf_weights");
  TreeEnsemble ensemble{.sets = sets_of(node), .leaves = std::ssize(targets)};
  for (int64_t leaf = 0; leaf < ensemble.leaves; ++leaf)
    ensemble.votes.push_back({leaf, targets[leaf], weights[leaf]});
  ensemble.name_of = [](TreeNode named) {
    return is_leaf(named) ? fmt::format("leaf {}", ~named) : fmt::format("node {}", named);
  };

  ParallelLists lists(node);
  const Ints features = lists.integers("nodes_featureids");
  const std::vector<double> modes = lists.tensor("nodes_modes");
  const std::vector<double> splits = lists.tensor("nodes_splits");
  const Ints if_missing = lists.flags("nodes_missing_value_tracks_true");
  node.ignore<Tensor>("nodes_hitrates");
  const int64_t count = std::ssize(features);
  const auto children = [&](const std::string& side) {
    const Ints positions = lists.integers("nodes_" + side + "nodeids");
    const Ints are_leaves = lists.integers("nodes_" + side + "leafs");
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
    ensemble.branches.push_back(
        {features[i], splits[i], if_true[i], if_false[i], sets, test, if_missing[i] != 0});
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
  Ints trees = lists.integers("nodes_treeids");
  Ints ids = lists.integers("nodes_nodeids");
  const std::vector<std::string> modes = lists.strings("nodes_modes");
  const Ints features = lists.integers("nodes_featureids");
  const std::vector<double> thresholds = lists.reals("nodes_values");
  const Ints if_true = lists.integers("nodes_truenodeids");
  const Ints if_false = lists.integers("nodes_falsenodeids");
  const Ints if_missing = lists.flags("nodes_missing_value_tracks_true");
  node.ignore<std::vector<float>>("nodes_hitrates");
  node.ignore<Tensor>("nodes_hitrates_as_tensor");

  TreeEnsemble ensemble;
  std::vector<TreeNode> nodes;
  nodes.reserve(modes.size());
  for (TreeNode branches = 0; const std::string_view mode : modes)
    nodes.push_back(mode == "LEAF" ? static_cast<TreeNode>(~ensemble.leaves++) : branches++);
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
        {features[i], thresholds[i], child(if_true[i]), child(if_false[i]), 0, *test, if_missing[i] != 0});
  }

  ParallelLists of_votes(node);
  const Ints voting_trees = of_votes.integers(votes + "_treeids");
  const Ints voters = of_votes.integers(votes + "_nodeids");
  const Ints targets = of_votes.integers(votes + "_ids");
  const std::vector<double> weights = of_votes.reals(votes + "_weights");
  for (size_t i = 0; i < voters.size(); ++i) {
    const auto position = index.find(voting_trees[i], voters[i]);
    if (!position)
      refuse("a weight is for {}, which does not exist", NodeIndex::name_of(voting_trees[i], voters[i]));
    // Some exporters give weights to branches too, where they have no effect.
    if (is_leaf(nodes[*position])) ensemble.votes.push_back({~nodes[*position], targets[i], weights[i]});
  }

  ensemble.name_of = [trees = std::move(trees), ids = std::move(ids),
                      nodes = std::move(nodes)](TreeNode named) {
    const auto position = std::ranges::find(nodes, named) - nodes.begin();
    return NodeIndex::name_of(trees[position], ids[position]);
  };
  return ensemble;
}

}  // namespace ingot
