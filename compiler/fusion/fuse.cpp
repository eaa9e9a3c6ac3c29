// One walk over the nodes. Each joins the stage of one of its inputs if it can, is inlined if that is cheap,
// and starts a stage otherwise.
#include <algorithm>
#include <utility>

#include "compiler/fusion/inlining.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

constexpr int64_t most_nodes_in_stage = 64;
constexpr int none = -1;

/// What makes the node a stage of its own, which nothing joins.
std::optional<JoinObstacle> opacity_of(const Graph& graph, const Node& node) {
  if (node.is_plan_step()) return JoinObstacle::plan_step;
  if (node.is_custom_kernel()) return JoinObstacle::custom_kernel;
  if (node.is<primitive::Routine>()) return JoinObstacle::routine;
  if (is_assembled_in_place(graph, node)) return JoinObstacle::in_place;
  return std::nullopt;
}

/// What keeps a node that is no view out of any stage but its own.
std::optional<JoinObstacle> obstacle_in_kind(const Node& node) {
  if (is_elementwise(node) || node.is<primitive::Copy, primitive::Reduce>()) return std::nullopt;
  if (node.is<primitive::MatMul, primitive::Conv>()) return JoinObstacle::product;
  if (node.is<primitive::Concat>()) return JoinObstacle::concatenation;
  if (node.definition->contains(Op::reduce)) return JoinObstacle::own_sum;
  if (node.is<primitive::Formula>()) return std::nullopt;
  return JoinObstacle::other_positions;
}

class Fuser {
 public:
  Fuser(const Graph& graph, Obstacles& obstacles)
      : graph_(graph), obstacles_(obstacles), inlining_(graph), values_(graph.values.size()) {}

  Fusion run() {
    Fusion fusion{{}, std::vector<const Node*>(values_.size()), std::vector<bool>(values_.size())};
    for (const Node& node : graph_.nodes) {
      place(node);
      for (const ValueId output : node.outputs) fusion.producers[output] = &node;
    }
    for (ValueId value = 0; value < std::ssize(values_); ++value) {
      fusion.is_stored[value] = inlining_.needs_memory(value) || values_[value].is_read_by_other_stage ||
                                fusion.producers[value] == nullptr;
    }
    std::ranges::sort(stages_, {}, &OpenStage::time);
    for (OpenStage& open : stages_) fusion.groups.push_back({.stages = {std::move(open.stage)}});
    return fusion;
  }

 private:
  struct OpenStage {
    Stage stage;
    size_t time = 0;
    int64_t nodes = 0;
    bool is_read = false;  ///< by another stage, so that it can no longer be put off
  };

  /// Where in a stage a value's elements turn up.
  struct Location {
    int stage = none;
    Exprs position;
    Expr condition = true;
  };

  struct ValueState {
    Location location;  ///< of a member, or of a view of one
    bool is_read_by_other_stage = false;
    int reduced_in = none;  ///< a stage that starts by reducing it
  };

  /// A place where a node might be computed, and the input that leads there.
  struct Candidate {
    ValueId input = 0;
    Location location;
  };

  void place(const Node& node) {
    if (const auto opacity = opacity_of(graph_, node)) {
      keep_from_inputs(node, *opacity);
      return start_opaque_stage(node);
    }
    if (inlining_.is_left_to_readers(node)) {
      values_[node.output()].location = location_of_view(node);
      return inlining_.add(node);
    }
    for (const auto& [input, location] : candidates_for(node)) {
      const auto obstacle = try_to_join(node, location);
      if (!obstacle) return keep_from_inputs(node, JoinObstacle::joined_another);
      keep_from(node, input, *obstacle);
    }
    if (!node.definition->contains(Op::reduce)) {
      const auto obstacle = inlining_.obstacle_to(node);
      if (!obstacle) return inlining_.add(node);
      obstacles_.to_inlining.emplace(&node, *obstacle);
    }
    start_stage(node);
  }

  void keep_from(const Node& node, ValueId input, JoinObstacle obstacle) {
    obstacles_.to_joining.try_emplace({&node, input}, obstacle);
  }

  /// From those in another stage than its own. A product or an opaque node is also kept from what lies behind
  /// an inlined input.
  void keep_from_inputs(const Node& node, JoinObstacle obstacle) {
    const bool has_joined = obstacle == JoinObstacle::joined_another;
    for (const ValueId input : node.inputs) {
      const int stage = values_[input].location.stage;
      if (has_joined && (stage == none || stage == values_[node.output()].location.stage)) continue;
      keep_from(node, input, obstacle);
    }
  }

  Location location_of_view(const Node& node) {
    Location location = values_[node.inputs[0]].location;
    const Shape& shape = graph_.shape(node.output());
    if (location.stage == none || is_expanding(graph_, node)) return location;
    if (node.is<primitive::Reshape>()) {
      location.position = reshaped_indices(location.position, graph_.shape(node.inputs[0]), shape);
    } else if (const auto* transpose = node.as<primitive::Transpose>()) {
      location.position = permuted(location.position, transpose->order);
    } else if (const auto* slice = node.as<primitive::Slice>();
               slice != nullptr && slice->steps == std::vector<int64_t>(shape.size(), 1)) {
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Expr index = location.position[axis] - slice->starts[axis];
        location.condition = location.condition && index >= 0 && index < shape[axis];
        location.position[axis] = shape[axis] == 1 ? 0 : index;
      }
    } else {
      keep_from(node, node.inputs[0], JoinObstacle::other_positions);
      return {};
    }
    return location;
  }

  /// The scores of attention are such a product, and can only be chained if their bias joins them.
  [[nodiscard]] bool multiplies_activations(const Stage& stage) const {
    const Node& root = stage.root();
    return root.is<primitive::MatMul>() && !is_fixed_[root.inputs[0]] && !is_fixed_[root.inputs[1]];
  }

  /// In a product of two activations first, and then in the most recent stage.
  std::vector<Candidate> candidates_for(const Node& node) {
    std::vector<Candidate> candidates;
    if (node.is_view()) {
      if (Location location = location_of_view(node); location.stage != none)
        candidates.push_back({node.inputs[0], std::move(location)});
      return candidates;
    }
    if (const auto obstacle = obstacle_in_kind(node)) {
      keep_from_inputs(node, *obstacle);
      return candidates;
    }
    const Shape& shape = graph_.shape(node.is<primitive::Reduce>() ? node.inputs[0] : node.output());
    for (const ValueId input : node.inputs) {
      if (const int sibling = values_[input].reduced_in; sibling != none && node.is<primitive::Reduce>()) {
        candidates.push_back({input, {sibling, axis_counters(shape)}});
      }
      const Location& location = values_[input].location;
      if (location.stage == none) continue;
      if (location.condition != true && !node.is<primitive::Copy>()) {
        keep_from(node, input, JoinObstacle::after_slice);
      } else if (graph_.shape(input) == shape) {
        candidates.push_back({input, location});
      } else if (stages_[location.stage].stage.domain == shape) {
        // A row's result, broadcast along it again.
        candidates.push_back({input, {location.stage, axis_counters(shape)}});
      } else {
        keep_from(node, input,
                  is_elementwise(node) ? JoinObstacle::broadcast : JoinObstacle::other_positions);
      }
    }
    std::ranges::sort(candidates, std::greater(), [&](const Candidate& candidate) {
      const OpenStage& open = stages_[candidate.location.stage];
      return std::pair(multiplies_activations(open.stage), open.time);
    });
    return candidates;
  }

  /// The axes of the domain that a reduction of the value at `position` runs along, if it takes whole axes.
  static std::optional<std::vector<int64_t>> reduced_axes(const Stage& stage, const Exprs& position,
                                                          const primitive::Reduce& reduce) {
    const Exprs counters = axis_counters(stage.domain);
    const auto is_plain = [&](Expr counter) {
      return counter == 0 || std::ranges::count(position, counter) == 1;
    };
    if (!std::ranges::all_of(counters, is_plain)) return std::nullopt;
    std::vector<int64_t> axes;
    for (const int64_t axis : reduce.axes) {
      const auto counter = std::ranges::find(counters, position[axis]);
      if (counter == counters.end()) return std::nullopt;
      axes.push_back(counter - counters.begin());
    }
    std::ranges::sort(axes);
    return axes;
  }

  [[nodiscard]] std::vector<Access> accesses(const Node& node, const Exprs& position) const {
    return accesses_of(graph_, {&node, position}, [&](ValueId value) { return inlining_.node_of(value); });
  }

  /// Gives nothing if the node has joined.
  std::optional<JoinObstacle> try_to_join(const Node& node, const Location& location) {
    OpenStage& open = stages_[location.stage];
    Stage& stage = open.stage;
    if (const auto opacity = opacity_of(graph_, stage.root())) return opacity;
    if (stage.basic_block != basic_block_) return JoinObstacle::step_between;
    if (open.nodes + inlining_.nodes_behind(node) > most_nodes_in_stage) return JoinObstacle::size_cap;

    const std::vector<Access> reads = accesses(node, location.position);
    for (const Access& read : reads) {
      const Location& source = values_[read.value].location;
      if (source.stage == location.stage) {
        // A slice's position is only right under its condition, and is right by construction.
        if (location.condition == true && (source.condition != true || source.position != read.indices)) {
          return JoinObstacle::other_positions;
        }
      } else if (open.is_read && source.stage != none && stages_[source.stage].time > open.time) {
        return JoinObstacle::later_input;
      }
    }
    if (const auto* reduce = node.as<primitive::Reduce>()) {
      if (stage.root().definition->contains(Op::reduce) != stage.root().is<primitive::Reduce>()) {
        return JoinObstacle::reduction_after_sum;
      }
      const auto axes = reduced_axes(stage, location.position, *reduce);
      if (!axes) return JoinObstacle::partial_axes;
      if (!stage.reduced.empty() && stage.reduced != *axes) return JoinObstacle::other_axes;
      stage.reduced = *axes;
    }
    if (!open.is_read) open.time = ++clock_;
    add_member(node, location, reads);
    return std::nullopt;
  }

  void add_member(const Node& node, Location location, const std::vector<Access>& reads) {
    OpenStage& open = stages_[location.stage];
    open.nodes += inlining_.nodes_behind(node);
    open.stage.members.push_back({&node, location.position, location.condition});
    for (const Access& read : reads) note_read(read.value, location.stage);
    if (const auto* reduce = node.as<primitive::Reduce>()) {
      for (const int64_t axis : reduce->axes) location.position[axis] = 0;
    }
    values_[node.output()].location = std::move(location);
  }

  void note_read(ValueId value, int reader) {
    const int source = values_[value].location.stage;
    if (source == reader) return;
    values_[value].is_read_by_other_stage = true;
    if (source != none) stages_[source].is_read = true;
  }

  int new_stage(Stage stage) {
    stage.basic_block = basic_block_;
    stages_.push_back({.stage = std::move(stage), .time = ++clock_});
    return static_cast<int>(stages_.size()) - 1;
  }

  void start_stage(const Node& node) {
    const auto* reduce = node.as<primitive::Reduce>();
    const ValueInfo& walked = graph_[reduce != nullptr ? node.inputs[0] : node.output()];
    Stage stage{walked.type.shape, walked.layout};
    if (reduce != nullptr) stage.reduced = reduce->axes;
    const Exprs position = axis_counters(stage.domain);
    add_member(node, {new_stage(std::move(stage)), position}, accesses(node, position));
    if (reduce != nullptr) values_[node.inputs[0]].reduced_in = values_[node.output()].location.stage;
  }

  void start_opaque_stage(const Node& node) {
    const int stage = new_stage({.members = {{&node}}});
    for (const ValueId input : node.inputs) note_read(input, stage);
    for (const ValueId output : node.outputs) {
      values_[output].location = {stage, axis_counters(graph_.shape(output))};
      values_[output].is_read_by_other_stage = true;
    }
    if (node.is_plan_step()) ++basic_block_;
  }

  const Graph& graph_;
  Obstacles& obstacles_;
  Inlining inlining_;
  std::vector<bool> is_fixed_ = fixed_values(graph_);
  std::vector<ValueState> values_;
  std::vector<OpenStage> stages_;
  size_t clock_ = 0;
  size_t basic_block_ = 0;
};

}  // namespace

Fusion fuse(const Graph& graph, Obstacles& obstacles) { return Fuser(graph, obstacles).run(); }

}  // namespace ingot
