#include <algorithm>
#include <memory>
#include <unordered_map>

#include "compiler/fusion/attention/form.hpp"
#include "compiler/fusion/fusion.hpp"

namespace ingot {
namespace {

constexpr size_t many = SIZE_MAX;

class Chainer {
 public:
  Chainer(const Graph& graph, Fusion& fusion, const std::function<bool(const Group&)>& has_template)
      : graph_(graph), fusion_(fusion), has_template_(has_template), group_of_(graph.values.size()) {
    for (size_t group = 0; group < fusion.groups.size(); ++group) {
      for (const Member& member : stage(group).members) {
        for (const ValueId output : member.node->outputs) group_of_[output] = group;
      }
    }
    for (size_t group = 0; group < fusion.groups.size(); ++group) {
      for (const ValueId source : sources_of(stage(group))) {
        if (group_of_[source] == group) continue;
        size_t& reader = readers_.try_emplace(source, group).first->second;
        if (reader != group) reader = many;
      }
    }
    for (const Port& output : graph.outputs) readers_[output.value] = many;
  }

  void run(Obstacles& obstacles) {
    for (size_t first = 0; first < fusion_.groups.size(); ++first) {
      if (!is_unchained(first) || !is_heavy(stage(first).root())) continue;
      std::vector<size_t> groups{first};
      const auto obstacle = try_to_chain(groups);
      if (!obstacle) continue;
      for (const size_t group : groups) {
        if (group == first || !stage(group).reduced.empty())
          obstacles.to_chaining.emplace(&stage(group).root(), *obstacle);
      }
    }
    std::erase_if(fusion_.groups, [](const Group& group) { return group.stages.empty(); });
  }

 private:
  [[nodiscard]] const Stage& stage(size_t group) const { return fusion_.groups[group].stages[0]; }
  [[nodiscard]] bool is_unchained(size_t group) const { return fusion_.groups[group].stages.size() == 1; }

  [[nodiscard]] const Node* inlined_node(ValueId value) const {
    return group_of_[value] ? nullptr : fusion_.producers[value];
  }

  /// The values that computing `value` reads, itself if it is not inlined.
  void collect_sources(ValueId value, std::vector<ValueId>& sources) const {
    const Node* node = inlined_node(value);
    if (node == nullptr) return sources.push_back(value);
    for (const ValueId input : node->inputs) collect_sources(input, sources);
  }

  [[nodiscard]] std::vector<ValueId> sources_of(const Stage& reader) const {
    std::vector<ValueId> sources;
    for (const Member& member : reader.members) {
      for (const ValueId input : member.node->inputs) collect_sources(input, sources);
    }
    return sources;
  }

  [[nodiscard]] int64_t count_reads(const Stage& reader, ValueId value) const {
    return std::ranges::count(sources_of(reader), value);
  }

  /// The one member that the stage stores, if it covers the domain in row-major order. What a stage stores
  /// once for each row, such as the sum of quantized weights, does not count.
  [[nodiscard]] std::optional<ValueId> only_result(const Stage& stage) const {
    const auto is_stored = [&](const Member& member) {
      return fusion_.is_stored[member.node->output()] && !is_of_rows(stage, member);
    };
    if (std::ranges::count_if(stage.members, is_stored) != 1) return std::nullopt;
    const Member& member = *std::ranges::find_if(stage.members, is_stored);
    const ValueId value = member.node->output();
    if (member.condition != true || member.node->is<primitive::Reduce>() || graph_[value].embedding) {
      return std::nullopt;
    }
    return is_at_point({value, member.position}, stage.domain) ? std::optional(value) : std::nullopt;
  }

  [[nodiscard]] bool is_of_rows(const Stage& stage, const Member& member) const {
    const Shape& shape = graph_.shape(member.node->output());
    return !stage.reduced.empty() && stage.domain.back() != 1 &&
           shape == concatenated(part_of(stage.domain, 0, stage.domain.size() - 1), {1});
  }

  /// Whether only the epilogue of `mix` reads what `rows` stores for each row, and only for its own row.
  [[nodiscard]] bool keeps_rows_apart(const Stage& rows, const Stage& mix) const {
    const auto inlined = [&](ValueId input) { return inlined_node(input); };
    const Shape row_shape = part_of(mix.domain, 0, mix.domain.size() - 1);
    return std::ranges::all_of(rows.members, [&](const Member& writer) {
      const ValueId value = writer.node->output();
      if (!fusion_.is_stored[value] || !is_of_rows(rows, writer)) return true;
      const auto reader = readers_.find(value);
      if (reader == readers_.end() || reader->second != group_of_[mix.root().output()]) return false;
      return std::ranges::all_of(mix.members, [&](const Member& member) {
        return std::ranges::all_of(accesses_of(graph_, member, inlined), [&](const Access& access) {
          return access.value != value || (member.node != &mix.root() && is_at_point(access, row_shape));
        });
      });
    });
  }

  [[nodiscard]] bool is_at_point(const Access& access, const Shape& domain) const {
    const Shape& shape = graph_.shape(access.value);
    return element_count(shape) == element_count(domain) &&
           flatten(access.indices, shape) == flatten(axis_counters(domain), domain);
  }

  /// Adds the one group that reads what the last of `groups` stores, with no plan step between them.
  [[nodiscard]] std::optional<ChainObstacle> try_to_extend(std::vector<size_t>& groups) const {
    const Stage& last = stage(groups.back());
    if (!last.root().definition.defined()) return ChainObstacle::no_pattern;
    const auto result = only_result(last);
    if (!result) return ChainObstacle::stores_more;
    const auto reader = readers_.find(*result);
    if (reader == readers_.end() || reader->second == many) return ChainObstacle::other_readers;
    if (!is_unchained(reader->second)) return ChainObstacle::no_pattern;
    if (stage(reader->second).basic_block != last.basic_block) return ChainObstacle::step_between;
    groups.push_back(reader->second);
    return std::nullopt;
  }

  /// `groups` starts with a heavy one, and gains those that were looked at. Gives nothing if they were
  /// joined.
  std::optional<ChainObstacle> try_to_chain(std::vector<size_t>& groups) {
    const Stage& first = stage(groups[0]);
    if (!first.root().is<primitive::MatMul>()) return ChainObstacle::no_pattern;
    // Constant weights are better streamed past all rows at once than past each block of queries.
    if (has_constant_weights(first)) return ChainObstacle::constant_weights;
    if (const auto obstacle = try_to_extend(groups)) return obstacle;
    const Stage& second = stage(groups[1]);
    if (second.reduced != std::vector{std::ssize(second.domain) - 1}) return ChainObstacle::no_pattern;
    if (const auto obstacle = try_to_extend(groups)) return obstacle;
    const auto obstacle = obstacle_to_attention(first, second, stage(groups[2]));
    return obstacle ? obstacle : try_to_join(groups);
  }

  [[nodiscard]] bool reads_only_at_point(const Stage& reader, ValueId value) const {
    return std::ranges::all_of(reader.members, [&](const Member& member) {
      return std::ranges::all_of(
          accesses_of(graph_, member, [&](ValueId input) { return inlined_node(input); }),
          [&](const Access& access) { return access.value != value || is_at_point(access, reader.domain); });
    });
  }

  [[nodiscard]] bool has_constant_weights(const Stage& stage) const {
    std::vector<ValueId> sources;
    collect_sources(stage.root().inputs[1], sources);
    return !sources.empty() &&
           std::ranges::all_of(sources, [&](ValueId source) { return graph_[source].constant.has_value(); });
  }

  [[nodiscard]] std::optional<ChainObstacle> obstacle_to_attention(const Stage& scores, const Stage& rows,
                                                                   const Stage& mix) const {
    if (!mix.root().is<primitive::MatMul>() || !is_heavy(mix.root())) return ChainObstacle::no_pattern;
    if (!keeps_rows_apart(rows, mix)) return ChainObstacle::stores_more;
    if (has_constant_weights(mix)) return ChainObstacle::constant_weights;
    const ValueId weights = *only_result(rows);
    ValueId operand = mix.root().inputs[0];
    const Shape& mixed = graph_.shape(operand);
    for (const Node* step = nullptr; (step = inlined_node(operand)) != nullptr; operand = step->inputs[0]) {
      if (!step->is<primitive::Reshape>() && !is_widening(graph_, *step)) return ChainObstacle::other_layout;
    }

    const auto as_matrices = [](const Shape& shape) {
      return concatenated({element_count(part_of(shape, 0, shape.size() - 2))},
                          part_of(shape, shape.size() - 2));
    };
    const Shape matrices = as_matrices(scores.domain);
    const DType handed = graph_[*only_result(scores)].type.dtype;
    const bool fits = (handed == DType::float32 || size_of(handed) <= 2) && operand == weights &&
                      count_reads(mix, weights) == 1 && as_matrices(mixed) == matrices &&
                      part_of(as_matrices(mix.domain), 0, 2) == part_of(matrices, 0, 2) &&
                      rows.domain.back() == matrices.back() &&
                      element_count(rows.domain) == element_count(matrices) &&
                      reads_only_at_point(rows, *only_result(scores));
    return fits ? std::nullopt : std::optional(ChainObstacle::other_layout);
  }

  /// The last of the groups takes in the others, since only by then are all of their inputs ready.
  std::optional<ChainObstacle> try_to_join(const std::vector<size_t>& groups) {
    Group chain{Group::Kind::attention};
    for (const size_t group : groups) {
      if (group != groups.back()) chain.handed_on.push_back(*only_result(stage(group)));
      chain.stages.push_back(stage(group));
    }
    if (auto form = forms_.of(chain)) chain.form = std::make_shared<AttentionForm>(std::move(*form));
    if (has_template_ && !has_template_(chain)) return ChainObstacle::no_template;
    for (const ValueId value : chain.handed_on) fusion_.is_stored[value] = false;
    for (const size_t group : groups) fusion_.groups[group].stages.clear();
    fusion_.groups[groups.back()] = std::move(chain);
    return std::nullopt;
  }

  const Graph& graph_;
  Fusion& fusion_;
  const std::function<bool(const Group&)>& has_template_;
  AttentionForms forms_{graph_, fusion_};
  std::vector<std::optional<size_t>> group_of_;  ///< the one that computes a value, unless that is inlined
  std::unordered_map<ValueId, size_t> readers_;  ///< the one other group that reads a value, or `many`
};

}  // namespace

void chain_stages(const Graph& graph, Fusion& fusion, const std::function<bool(const Group&)>& has_template,
                  Obstacles& obstacles) {
  Chainer(graph, fusion, has_template).run(obstacles);
}

}  // namespace ingot
