// A group norm sees an image as [batch, group, rest], and no order of those axes has the channels last. So it
// would gather each group from all over the image, and leave planes for the next convolution to gather.
//
//   sum over a group   ->   sum over that group's channels and rows of (sum along each row)
//
// What is computed from each element of the groups is computed from the image instead, as it lies.
#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

bool sums_groups(const Graph& graph, const Node& node) {
  const auto* reduce = node.as<primitive::Reduce>();
  return reduce != nullptr && reduce->combiner == Op::add && !reduce->axes.empty() &&
         reduce->axes.size() + 2 == graph.shape(node.inputs[0]).size() && std::ranges::min(reduce->axes) == 2;
}

bool joins_channels(const Shape& image, const Shape& groups) {
  return image.size() > 2 && image[0] == groups[0] && image[1].is(Op::constant) &&
         groups[1].is(Op::constant) && estimate(groups[1]) > 0 && estimate(image[1]) > estimate(groups[1]) &&
         image[1] % groups[1] == 0;
}

bool moves_channels_first(const Node& node) {
  const auto* transpose = node.as<primitive::Transpose>();
  return transpose != nullptr && transpose->order.size() > 3 &&
         transpose->order[1] + 1 == std::ssize(transpose->order);
}

/// For each value, whether it is an image with its channels last in memory, cut into groups that are summed.
std::vector<bool> summed_groups(const Graph& graph) {
  std::vector<bool> has_channels_last(graph.values.size());
  std::vector<bool> is_grouped(graph.values.size());
  std::vector<bool> is_summed(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.definition.defined()) continue;
    const Shape& shape = graph.shape(node.output());
    has_channels_last[node.output()] =
        node.is<primitive::Conv>() || moves_channels_first(node) ||
        std::ranges::any_of(node.inputs, [&](ValueId input) { return has_channels_last[input]; });
    if (node.is<primitive::Reshape>() && has_channels_last[node.inputs[0]] && shape.size() > 2 &&
        joins_channels(graph.shape(node.inputs[0]), shape))
      is_grouped[node.output()] = true;
    if (sums_groups(graph, node) && is_grouped[node.inputs[0]]) is_summed[node.inputs[0]] = true;
  }
  return is_summed;
}

class Splitter {
 public:
  Splitter(const Graph& graph, std::vector<bool> is_summed)
      : graph_(graph), is_summed_(std::move(is_summed)) {}

  std::optional<Value> operator()(Builder& builder, const Node& node) {
    if (node.is_plan_step() && !node.is<primitive::Require>()) images_.clear();  // they may have changed
    if (!node.definition.defined() || node.inputs.empty()) return std::nullopt;
    const Shape shape = graph_.shape(node.output());
    if (is_summed_[node.output()]) return in_groups({builder, node.inputs[0]}, shape);
    const auto grouped =
        std::ranges::find_if(node.inputs, [&](ValueId input) { return images_.contains(input); });
    if (grouped == node.inputs.end()) return std::nullopt;
    const Value image = images_.at(*grouped);
    if (node.is<primitive::Reshape>()) return reshape(image, shape);
    if (sums_groups(graph_, node)) {
      const Value rows = reduce(Op::add, image, {image.rank() - 1});
      const Shape by_group = concatenated({shape[0], shape[1], image.dim(1) / shape[1]},
                                          {element_count(part_of(rows.shape(), 2))});
      return reshape(reduce(Op::add, reshape(rows, by_group), {2, 3}), shape);
    }
    const auto* kind = node.as<primitive::Map>();
    if (kind == nullptr || graph_.shape(*grouped) != shape) return std::nullopt;
    Values operands;
    for (const ValueId input : node.inputs) {
      const std::optional<Value> operand = over_image({builder, input}, shape, image.shape());
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    // A difference that meets a statistic is in a later kernel than its own sums. Taking it anew saves a
    // store.
    const bool meets_statistic = operands.size() == 2 && !images_.contains(node.inputs[1]);
    if (meets_statistic && differences_.contains(node.inputs[0])) {
      const auto [x, mean] = differences_.at(node.inputs[0]);
      operands[0] = x - mean;
    }
    const auto formula = [&](const Exprs& elements) {
      return replacing(Op::element,
                       [&](Expr input) { return elements[input->payload.integer]; })(kind->formula);
    };
    const Value result = in_groups(map(operands, formula), shape);
    const DType dtype = result.dtype();
    if (meets_statistic && !differences_.contains(node.inputs[0]) &&
        kind->formula == element(0, dtype, {}) - element(1, dtype, {}))
      differences_.emplace(result.id(), std::pair(operands[0], operands[1]));
    return result;
  }

 private:
  Value in_groups(Value image, const Shape& shape) {
    const Value groups = reshape(image, shape);
    images_.emplace(groups.id(), image);
    return groups;
  }

  /// An operand of a map over the groups, for one over the image: it is either such an image, or the same
  /// throughout each group.
  [[nodiscard]] std::optional<Value> over_image(Value x, const Shape& groups, const Shape& image) const {
    if (const auto found = images_.find(x.id()); found != images_.end())
      return found->second.shape() == image ? std::optional(found->second) : std::nullopt;
    const size_t missing = groups.size() - x.shape().size();
    const Shape shape = concatenated(Shape(missing, 1), x.shape());
    if (element_count(part_of(shape, 2)) != 1 || (shape[1] != 1 && shape[1] != groups[1]))
      return std::nullopt;
    const Shape by_channel = concatenated({shape[0], image[1]}, Shape(image.size() - 2, 1));
    return compute(x.builder(), by_channel, [&](const Exprs& i) {
      const Exprs at = concatenated({i[0], i[1] / (image[1] / shape[1])}, Exprs(groups.size() - 2, 0));
      return x(part_of(at, missing));
    });
  }

  const Graph& graph_;
  std::vector<bool> is_summed_;
  std::unordered_map<ValueId, Value> images_;                         ///< that groups are a view of
  std::unordered_map<ValueId, std::pair<Value, Value>> differences_;  ///< of an image and a statistic
};

}  // namespace

Changes split_group_norms(Graph& graph, const PassContext&) {
  std::vector<bool> is_summed = summed_groups(graph);
  if (std::ranges::count(is_summed, true) == 0) return {};
  rewrite_nodes(graph, Splitter(graph, std::move(is_summed)));
  return remove_dead_nodes(graph);
}

}  // namespace ingot
