// One walk over the nodes. Each joins the stage of one of its inputs if it can, is inlined if that is cheap,
// and starts a stage otherwise.
#include <algorithm>
#include <ranges>

#include "compiler/expr/rewrite.hpp"
#include "compiler/passes/fusion.hpp"

namespace ingot {
namespace {

constexpr int64_t most_nodes_in_stage = 64;
constexpr int64_t most_inlined_nodes = 12;
constexpr int64_t most_operations_in_operand = 8;  // of a heavy node, where each thread may repeat them
constexpr int none = -1;

/// A view with a constant around it. Its readers can mask their loads instead.
bool is_padding(const Node& node) {
  const Expr definition = node.definition;
  return node.inputs.size() == 1 && definition.is(Op::when) && !definition[0]->contains(Op::element) &&
         definition[1].is(Op::element) && definition[2].is(Op::constant);
}

/// Whether each element is made of several of one input, so that the result is the cheaper one to read.
bool shrinks_input(const Node& node) {
  size_t reads = 0;
  for_each(Op::element, node.definition, [&](Expr) { ++reads; });
  return reads > node.inputs.size();
}

/// How a value's readers constrain it.
struct Demand {
  bool needs_memory = false;
  const Node* only_reader =
      nullptr;  ///< if there is one, it reads each element once, and no plan step is between
};

std::vector<Demand> demands_on_values(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<Demand> demands(uses.size());
  for (const Port& output : graph.outputs) demands[output.value].needs_memory = true;

  struct Moment {
    size_t steps = 0;
    size_t assignments = 0;
  };
  Moment now;
  std::vector<std::optional<Moment>> computed(
      uses.size());  // not for views of constants, which never go stale
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      const Moment then = computed[input].value_or(now);
      if (!node.definition.defined() || is_assembled_in_place(graph, node) ||
          then.assignments != now.assignments) {
        demands[input].needs_memory = true;
      } else if (uses[input] == 1 && then.steps == now.steps) {
        const bool reads_once =
            node.is<primitive::Reduce, primitive::Copy, primitive::Concat, primitive::Reshape,
                    primitive::Transpose>() ||
            is_heavy(node) || (node.is<primitive::Map>() && graph.shape(input) == graph.shape(node.output()));
        if (reads_once) demands[input].only_reader = &node;
      }
    }
    now.steps += node.is_plan_step() ? 1 : 0;
    now.assignments += node.is<primitive::Assign, primitive::Append>() ? 1 : 0;
    const bool is_timeless =
        node.is_view() && graph[node.inputs[0]].constant && !node.definition->contains(Op::size);
    for (const ValueId output : node.outputs) {
      computed[output] = is_timeless ? std::nullopt : std::optional(now);
    }
  }
  // A reader that is a view hands the question on to its own readers.
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (!(node.is_view() || is_widening(graph, node)) || demands[node.output()].needs_memory) continue;
    const Node*& reader = demands[node.inputs[0]].only_reader;
    if (reader == &node) reader = demands[node.output()].only_reader;
  }
  return demands;
}

class Fuser {
 public:
  explicit Fuser(const Graph& graph)
      : graph_(graph), demands_(demands_on_values(graph)), values_(graph.values.size()) {}

  Fusion run() {
    Fusion fusion{{}, std::vector<const Node*>(values_.size()), std::vector<bool>(values_.size())};
    for (const Node& node : graph_.nodes) {
      place(node);
      for (const ValueId output : node.outputs) fusion.producers[output] = &node;
    }
    for (size_t value = 0; value < values_.size(); ++value) {
      fusion.is_stored[value] = demands_[value].needs_memory || values_[value].is_read_by_other_stage ||
                                fusion.producers[value] == nullptr;
    }
    std::ranges::sort(stages_, {}, &Growing::time);
    for (Growing& growing : stages_) fusion.groups.push_back({.stages = {std::move(growing.stage)}});
    return fusion;
  }

 private:
  struct Growing {
    Stage stage;
    size_t time = 0;
    int64_t nodes = 0;
    bool is_read = false;  ///< by another stage, so that it can no longer be put off
    bool takes_members = false;
  };

  /// Where in a stage a value's elements turn up.
  struct Spot {
    int stage = none;
    Exprs position;
    Expr condition = true;
  };

  struct ValueState {
    Spot spot;  ///< of a member, or of a view of one
    const Node* inlined = nullptr;
    int64_t inlined_nodes = 0;
    int64_t inlined_operations = 0;
    bool is_read_by_other_stage = false;
  };

  void place(const Node& node) {
    if (!node.definition.defined() || is_assembled_in_place(graph_, node)) return start_opaque_stage(node);
    const bool is_free = !demands_[node.output()].needs_memory;
    const bool is_left_to_readers = node.is_view() || is_padding(node) || is_widening(graph_, node);
    if (is_left_to_readers && is_free && nodes_behind(node) <= 2 * most_inlined_nodes) {
      values_[node.output()].spot = spot_of_view(node);
      return make_inlined(node);
    }
    for (const Spot& spot : candidate_spots(node)) {
      if (try_to_join(node, spot)) return;
    }
    if (is_free && is_worth_inlining(node)) return make_inlined(node);
    start_stage(node);
  }

  [[nodiscard]] int64_t nodes_behind(const Node& node) const {
    int64_t nodes = 1;
    for (const ValueId input : node.inputs) nodes += values_[input].inlined_nodes;
    return nodes;
  }

  [[nodiscard]] int64_t operations_behind(const Node& node) const {
    int64_t operations = operation_count(node.definition);
    if (shrinks_input(node)) operations += most_operations_in_operand;
    for (const ValueId input : node.inputs) operations += values_[input].inlined_operations;
    return operations;
  }

  [[nodiscard]] bool is_worth_inlining(const Node& node) const {
    if (node.definition->contains(Op::reduce) || nodes_behind(node) > most_inlined_nodes) return false;
    const Node* reader = demands_[node.output()].only_reader;
    if (node.inputs.empty() && operations_behind(node) <= 1) return true;  // a fill or a count
    return reader != nullptr && (!is_heavy(*reader) || operations_behind(node) <= most_operations_in_operand);
  }

  void make_inlined(const Node& node) {
    ValueState& value = values_[node.output()];
    value.inlined = &node;
    value.inlined_nodes = nodes_behind(node);
    value.inlined_operations = operations_behind(node);
  }

  [[nodiscard]] Spot spot_of_view(const Node& node) const {
    Spot spot = values_[node.inputs[0]].spot;
    const Shape& shape = graph_.shape(node.output());
    if (spot.stage == none || is_widening(graph_, node)) return spot;
    if (node.is<primitive::Reshape>()) {
      spot.position = reshaped_indices(spot.position, graph_.shape(node.inputs[0]), shape);
    } else if (const auto* transpose = node.as<primitive::Transpose>()) {
      spot.position = permuted(spot.position, transpose->order);
    } else if (const auto* slice = node.as<primitive::Slice>();
               slice != nullptr && slice->steps == std::vector<int64_t>(shape.size(), 1)) {
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Expr index = spot.position[axis] - slice->starts[axis];
        spot.condition = spot.condition && index >= 0 && index < shape[axis];
        spot.position[axis] = shape[axis] == 1 ? 0 : index;
      }
    } else {
      return {};
    }
    return spot;
  }

  /// The places where the node might be computed, in the most recent stage first.
  [[nodiscard]] std::vector<Spot> candidate_spots(const Node& node) const {
    if (node.is_view()) return {spot_of_view(node)};
    std::vector<Spot> spots;
    const bool is_plain_formula = node.is<primitive::Formula>() && !node.definition->contains(Op::reduce);
    if (!is_plain_formula && !node.is<primitive::Map, primitive::Copy, primitive::Reduce>()) return spots;
    const Shape& shape = graph_.shape(node.is<primitive::Reduce>() ? node.inputs[0] : node.output());
    for (const ValueId input : node.inputs) {
      const Spot& spot = values_[input].spot;
      if (spot.stage == none || (spot.condition != true && !node.is<primitive::Copy>())) continue;
      if (graph_.shape(input) == shape) {
        spots.push_back(spot);
      } else if (stages_[spot.stage].stage.domain == shape) {
        spots.push_back({spot.stage, axis_counters(shape)});  // a row's result, broadcast along it again
      }
    }
    std::ranges::sort(spots, std::greater(), [&](const Spot& spot) { return stages_[spot.stage].time; });
    return spots;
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
    return stage.reduced.empty() || stage.reduced == axes ? std::optional(axes) : std::nullopt;
  }

  /// What the node reads at a position. For a reduction, that is the position of its input.
  [[nodiscard]] std::vector<Access> accesses(const Node& node, const Exprs& position) const {
    const auto inlined_node = [&](ValueId value) { return values_[value].inlined; };
    if (!node.is<primitive::Reduce>()) {
      return accesses_of(graph_, node, node.definition, position, inlined_node);
    }
    const Node* operand = inlined_node(node.inputs[0]);
    if (operand == nullptr) return {{node.inputs[0], position}};
    return accesses_of(graph_, *operand, operand->definition, position, inlined_node);
  }

  bool try_to_join(const Node& node, const Spot& spot) {
    if (spot.stage == none) return false;
    Growing& growing = stages_[spot.stage];
    Stage& stage = growing.stage;
    if (!growing.takes_members || stage.stretch != stretch_ ||
        growing.nodes + nodes_behind(node) > most_nodes_in_stage) {
      return false;
    }

    const std::vector<Access> reads = accesses(node, spot.position);
    for (const Access& read : reads) {
      const Spot& source = values_[read.value].spot;
      if (source.stage == spot.stage) {
        // A slice's position is only right under its condition, and is right by construction.
        if (spot.condition == true && (source.condition != true || source.position != read.indices)) {
          return false;
        }
      } else if (growing.is_read && source.stage != none && stages_[source.stage].time > growing.time) {
        return false;
      }
    }
    if (const auto* reduce = node.as<primitive::Reduce>()) {
      const auto axes = reduced_axes(stage, spot.position, *reduce);
      if (!axes || stage.root().definition->contains(Op::reduce) != stage.root().is<primitive::Reduce>()) {
        return false;
      }
      stage.reduced = *axes;
    }
    if (!growing.is_read) growing.time = ++clock_;
    add_member(node, spot, reads);
    return true;
  }

  void add_member(const Node& node, Spot spot, const std::vector<Access>& reads) {
    Growing& growing = stages_[spot.stage];
    growing.nodes += nodes_behind(node);
    growing.stage.members.push_back({&node, spot.position, spot.condition});
    for (const Access& read : reads) note_read(read.value, spot.stage);
    if (const auto* reduce = node.as<primitive::Reduce>()) {
      for (const int64_t axis : reduce->axes) spot.position[axis] = 0;
    }
    values_[node.output()].spot = std::move(spot);
  }

  void note_read(ValueId value, int reader) {
    const int source = values_[value].spot.stage;
    if (source == reader) return;
    values_[value].is_read_by_other_stage = true;
    if (source != none) stages_[source].is_read = true;
  }

  int new_stage(Stage stage, bool takes_members) {
    stage.stretch = stretch_;
    stages_.push_back({.stage = std::move(stage), .time = ++clock_, .takes_members = takes_members});
    return static_cast<int>(stages_.size()) - 1;
  }

  void start_stage(const Node& node) {
    const auto* reduce = node.as<primitive::Reduce>();
    const ValueInfo& walked = graph_[reduce != nullptr ? node.inputs[0] : node.output()];
    Stage stage{walked.type.shape, walked.layout};
    if (reduce != nullptr) stage.reduced = reduce->axes;
    const Exprs position = axis_counters(stage.domain);
    add_member(node, {new_stage(std::move(stage), true), position}, accesses(node, position));
  }

  void start_opaque_stage(const Node& node) {
    const int stage = new_stage({.members = {{&node}}}, false);
    for (const ValueId input : node.inputs) note_read(input, stage);
    for (const ValueId output : node.outputs) {
      values_[output].spot = {stage, axis_counters(graph_.shape(output))};
      values_[output].is_read_by_other_stage = true;
    }
    if (node.is_plan_step()) ++stretch_;
  }

  const Graph& graph_;
  std::vector<Demand> demands_;
  std::vector<ValueState> values_;
  std::vector<Growing> stages_;
  size_t clock_ = 0;
  size_t stretch_ = 0;
};

}  // namespace

Fusion fuse(const Graph& graph) { return Fuser(graph).run(); }

}  // namespace ingot
