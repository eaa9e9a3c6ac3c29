#include "compiler/fusion/depthwise_chain.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/graph/definition.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

class DepthwiseChainer {
 public:
  DepthwiseChainer(const Graph& graph, Fusion& fusion, const Target& target)
      : graph_(graph),
        fusion_(fusion),
        target_(target),
        users_(only_users(graph)),
        is_fixed_(fixed_values(graph)) {
    for (size_t group = 0; group < fusion.groups.size(); ++group) {
      if (fusion.groups[group].stages.size() != 1) continue;
      const Node& root = stage(group).root();
      if (root.is<primitive::Conv>() && is_heavy(root)) convolutions_.emplace(&root, group);
      if (root.is<primitive::Reduce>()) reductions_.emplace(root.inputs[0], group);
    }
  }

  void run(const std::function<bool(const Group&)>& has_template, Obstacles& obstacles) {
    // A pointwise convolution between two depthwise ones serves the second, whose band it fills for nothing.
    std::vector<std::optional<size_t>> expansions(fusion_.groups.size());
    std::vector<bool> expands(fusion_.groups.size());
    for (const auto& [root, group] : convolutions_) {
      if (!is_pointwise(graph_, *root) && !is_stem(group)) continue;
      if (const auto obstacle = obstacle_to_expanding(group)) {
        obstacles.to_chaining.insert_or_assign(root, *obstacle);
      } else {
        expansions[*reader_of(group)] = group;
        expands[group] = true;
      }
    }

    std::vector<std::vector<size_t>> chains;
    for (size_t group = 0; group < fusion_.groups.size(); ++group) {
      if (!convolutions_.contains(&stage(group).root()) || !is_filter(stage(group).root())) continue;
      std::vector<size_t> chain{group};
      if (expansions[group]) chain.insert(chain.begin(), *expansions[group]);
      if (const auto reader = reader_of(group); reader && !expands[*reader] && projects(chain, *reader)) {
        chain.push_back(*reader);
      } else if (const auto sums = row_sums_of(group)) {
        chain.push_back(*sums);
      }
      if (chain.size() > 1) chains.push_back(std::move(chain));
    }
    for (const std::vector<size_t>& chain : chains) {
      if (!try_to_join(chain, has_template))
        obstacles.to_chaining.insert_or_assign(&stage(chain[0]).root(), ChainObstacle::no_template);
    }
    std::erase_if(fusion_.groups, [](const Group& group) { return group.stages.empty(); });
  }

 private:
  [[nodiscard]] const Stage& stage(size_t group) const { return fusion_.groups[group].stages[0]; }

  [[nodiscard]] bool is_filter(const Node& conv) const {
    return is_depthwise(graph_, conv) && std::ranges::none_of(conv.as<primitive::Conv>()->window, is_sparse);
  }

  /// A convolution of so few channels that storing its result takes much of its time.
  [[nodiscard]] bool is_stem(size_t group) const {
    constexpr int64_t deepest = 64;
    const Node& conv = stage(group).root();
    const auto& [window, groups] = *conv.as<primitive::Conv>();
    const Shape& weights = graph_.shape(conv.inputs[1]);
    const auto reader = reader_of(group);
    return groups == 1 && std::ranges::none_of(window, is_sparse) && static_sizes(weights) &&
           estimate(element_count(part_of(weights, 1))) <= deepest && reader &&
           is_filter(stage(*reader).root()) &&
           runs_by_bands(graph_, target_, {&conv, &stage(*reader).root()});
  }

  /// Whether the stage stores the member, with an element for each point.
  [[nodiscard]] bool stores_whole(const Stage& stage, const Member& member) const {
    const ValueId value = member.node->output();
    return fusion_.is_stored[value] && !graph_[value].embedding && member.condition == true &&
           graph_.shape(value) == stage.domain && member.position == axis_counters(stage.domain);
  }

  [[nodiscard]] std::optional<ValueId> only_result(const Stage& stage) const {
    std::vector<Member> stored = stage.members;
    std::erase_if(stored, [&](const Member& member) { return !fusion_.is_stored[member.node->output()]; });
    return stored.size() == 1 && stores_whole(stage, stored[0]) ? std::optional(stored[0].node->output())
                                                                : std::nullopt;
  }

  /// The group of the convolution whose input is all that `group` stores, if nothing else reads that.
  [[nodiscard]] std::optional<size_t> reader_of(size_t group) const {
    const auto result = only_result(stage(group));
    const auto reader = convolutions_.find(result ? users_[*result] : nullptr);
    if (reader == convolutions_.end() || reader->first->inputs[0] != result) return std::nullopt;
    return reader->second;
  }

  [[nodiscard]] std::optional<ChainObstacle> obstacle_to_expanding(size_t group) const {
    const auto result = only_result(stage(group));
    if (!result) return ChainObstacle::stores_more;
    if (users_[*result] == nullptr) return ChainObstacle::other_readers;
    const auto reader = reader_of(group);
    if (!reader || !is_depthwise(graph_, stage(*reader).root())) return ChainObstacle::no_pattern;
    const Stage& filter = stage(*reader);
    if (filter.basic_block != stage(group).basic_block) return ChainObstacle::step_between;
    if (!is_fixed_[stage(group).root().inputs[1]] || !is_fixed_[filter.root().inputs[1]])
      return ChainObstacle::variable_weights;
    return is_filter(filter.root()) ? std::nullopt : std::optional(ChainObstacle::no_template);
  }

  [[nodiscard]] bool projects(const std::vector<size_t>& chain, size_t reader) const {
    std::vector convolutions{&stage(reader).root()};
    for (const size_t group : chain) convolutions.push_back(&stage(group).root());
    return is_pointwise(graph_, *convolutions[0]) &&
           stage(reader).basic_block == stage(chain[0]).basic_block &&
           std::ranges::all_of(convolutions, [&](const Node* conv) { return is_fixed_[conv->inputs[1]]; }) &&
           runs_by_bands(graph_, target_, convolutions);
  }

  /// The group that does nothing but reduce each row of a result of `group`.
  [[nodiscard]] std::optional<size_t> row_sums_of(size_t group) const {
    const Stage& filter = stage(group);
    std::vector<int64_t> row = first_integers(filter.domain.size());
    row.erase(row.begin(), row.begin() + 3);
    for (const Member& member : filter.members) {
      const auto found = reductions_.find(member.node->output());
      if (found == reductions_.end() || !stores_whole(filter, member)) continue;
      const Stage& sums = stage(found->second);
      if (sums.members.size() == 1 && !row.empty() && sums.reduced == row &&
          sums.basic_block == filter.basic_block)
        return found->second;
    }
    return std::nullopt;
  }

  /// The chain runs when its last convolution did, since only by then are all of its inputs ready.
  bool try_to_join(const std::vector<size_t>& groups, const std::function<bool(const Group&)>& has_template) {
    Group chain{Group::Kind::expanded_depthwise};
    size_t place = groups[0];
    for (const size_t group : groups) {
      chain.stages.push_back(stage(group));
      if (group == groups[0] || !stage(group).reduced.empty()) continue;
      chain.handed_on.push_back(stage(group).root().inputs[0]);
      place = group;
    }
    if (has_template && !has_template(chain)) return false;
    for (const ValueId value : chain.handed_on) fusion_.is_stored[value] = false;
    for (const size_t group : groups) fusion_.groups[group].stages.clear();
    fusion_.groups[place] = std::move(chain);
    return true;
  }

  const Graph& graph_;
  Fusion& fusion_;
  const Target& target_;
  std::vector<const Node*> users_;
  std::vector<bool> is_fixed_;
  std::unordered_map<const Node*, size_t> convolutions_;  ///< the group that each is the root of
  std::unordered_map<ValueId, size_t> reductions_;        ///< a group that starts by reducing the value
};

}  // namespace

DepthwiseChain::DepthwiseChain(const Graph& graph, const Group& group) {
  std::span<const Stage> rest = group.stages;
  if (!is_depthwise(graph, rest[0].root())) {
    expansion = rest.data();
    rest = rest.subspan(1);
  }
  filter = rest.data();
  if (rest.size() > 1) (rest[1].reduced.empty() ? projection : row_sums) = &rest[1];
}

bool runs_by_bands(const Graph& graph, const Target& target, const std::vector<const Node*>& convolutions) {
  constexpr int64_t fewest_pixels = 2800;  // for a dozen bands that each fill their tiles
  const int64_t room = target.l2_bytes / 4 / size_of(DType::float32);
  int64_t weights = 0;
  for (const Node* conv : convolutions) {
    const Shape& input = graph.shape(conv->inputs[0]);
    if (conv->definition.dtype() != DType::float32 || input.size() < 4) return false;
    weights += std::min(estimate(element_count(graph.shape(conv->inputs[1]))), room + 1);
    if (!is_depthwise(graph, *conv)) continue;
    const auto row = (input[1] * element_count(part_of(input, 3))).as_integer();
    if (estimate(element_count(part_of(input, 2))) < fewest_pixels || (row ? *row > room : input.size() > 4))
      return false;
  }
  return weights <= room;
}

void chain_depthwise(const Graph& graph, Fusion& fusion, const Target& target,
                     const std::function<bool(const Group&)>& has_template, Obstacles& obstacles) {
  DepthwiseChainer(graph, fusion, target).run(has_template, obstacles);
}

}  // namespace ingot
