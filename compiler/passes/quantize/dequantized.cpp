#include "compiler/passes/quantize/dequantized.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/passes.hpp"

namespace ingot {
namespace {

bool reads_floats(Expr expr) {
  bool found = false;
  for_each(Op::element, expr, [&](Expr read) { found = found || is_float(read.dtype()); });
  return found;
}

/// `choice` with `leaf` of each element and constant that it may come out as.
std::optional<Expr> with_leaves(Expr choice, const std::function<std::optional<Expr>(Expr)>& leaf) {
  if (choice.is(Op::constant)) return leaf(choice);
  if (choice.is(Op::element)) {
    return std::ranges::any_of(choice->operands, reads_floats) ? std::nullopt : leaf(choice);
  }
  const bool is_extreme =
      choice.is(Op::reduce) && (choice->combiner() == Op::min || choice->combiner() == Op::max);
  if (!is_extreme && !choice.is(Op::when) && !choice.is(Op::select) && !choice.is(Op::check))
    return std::nullopt;
  if (reads_floats(choice[0])) return std::nullopt;
  const auto first = with_leaves(choice[1], leaf);
  if (!first) return std::nullopt;
  if (is_extreme) return reduce_over(choice->combiner(), choice[0], *first);
  if (choice.is(Op::check)) return check(choice[0], *first, choice->name);
  const auto second = with_leaves(choice[2], leaf);
  return second ? std::optional(make(choice->op, {choice[0], *first, *second})) : std::nullopt;
}

/// The one float element that the node reads, if it reads just one.
std::optional<Expr> only_float_read(const Node& node) {
  Exprs reads;
  for_each(Op::element, node.definition, [&](Expr read) {
    if (is_float(read.dtype())) reads.push_back(read);
  });
  return reads.size() == 1 && !node.definition->contains(Op::reduce) ? std::optional(reads[0]) : std::nullopt;
}

/// A parameter of the tensor that `read` reads, for the tensor of shape `shape` that is defined by it.
std::optional<Value> moved_parameter(Value parameter, Expr read, Shape shape) {
  if (parameter.rank() == 0) return parameter;
  Exprs source = read->operands;
  for (int64_t axis = 0; axis < parameter.rank(); ++axis) {
    // A read under a condition may be out of range.
    source[axis] = parameter.dim(axis) == 1 ? 0 : clamp(source[axis], 0, parameter.dim(axis) - 1);
    if (source[axis]->contains(Op::element)) return std::nullopt;
  }
  const Exprs axes = axis_counters(shape);
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const auto follows_axis = [&](Expr index) { return depends_on(index, axes[axis]); };
    if (axes[axis] == 0 || std::ranges::none_of(source, follows_axis)) shape[axis] = 1;
  }
  return compute(parameter.builder(), shape, [&](const Exprs&) { return parameter(source); });
}

std::optional<Quantized> moved(Builder& builder, const Node& node, Expr read, const Quantized& source) {
  const auto [integers, zero_point] = source.codes;
  const auto fill = [&, zero_point = zero_point](Expr real) {
    return real == cast(real.dtype(), 0) && zero_point.rank() == 0 ? builder.known_element(zero_point.id(), 0)
                                                                   : std::nullopt;
  };
  const auto codes = chosen_among_codes(
      builder, node, integers.dtype(), [integers = integers](ValueId) { return integers; }, fill);
  if (!codes) return std::nullopt;
  const auto scale = moved_parameter(source.scale, read, codes->shape());
  const auto zero = moved_parameter(zero_point, read, codes->shape());
  return scale && zero ? std::optional(Quantized{{*codes, *zero}, *scale}) : std::nullopt;
}

}  // namespace

std::optional<Quantized> dequantized_by(Builder& builder, const Node& node) {
  const auto* kind = node.as<primitive::Dequantize>();
  if (kind == nullptr || kind->block_size != 0 || node.definition.dtype() != DType::float32)
    return std::nullopt;
  const Value integers(builder, node.inputs[0]);
  const Value scale(builder, node.inputs[1]);
  if (size_of(integers.dtype()) != 1 || scale.dtype() != DType::float32) return std::nullopt;
  const auto spread = [&](Value parameter) {
    if (parameter.rank() == 0) return parameter;
    Shape shape(integers.rank(), 1);
    shape[kind->axis] = parameter.dim(0);
    return reshape(parameter, shape);
  };
  return Quantized{{integers, spread(compacted({builder, node.inputs[2]}))}, spread(compacted(scale))};
}

std::optional<Expr> constant_scalar(Value x) {
  return x.rank() == 0 && x.constant() != nullptr ? x.builder().known_element(x.id(), 0) : std::nullopt;
}

bool is_moderate_scale(Expr scale) { return scale->payload.real() > 1e-30 && scale->payload.real() < 1e30; }

bool ends_basic_block(const Node& node) {
  return node.is_plan_step() && !node.is<primitive::Require, primitive::ReadSize, primitive::Draw>();
}

void DequantizedValues::note(Builder& builder, const Node& node) {
  if (ends_basic_block(node)) {
    std::erase_if(values_, [](const auto& entry) {
      const auto& [codes, scale] = entry.second;
      return !codes.integers.constant() || !codes.zero_point.constant() || !scale.constant();
    });
  }
  if (!node.definition.defined()) return;
  std::optional<Quantized> result = dequantized_by(builder, node);
  if (const auto read = result || values_.empty() ? std::nullopt : only_float_read(node)) {
    if (const Quantized* source = find(node.inputs[(*read)->payload.integer])) {
      result = moved(builder, node, *read, *source);
    }
  }
  if (result) values_.emplace(node.output(), *result);
}

const Quantized* DequantizedValues::find(ValueId value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? nullptr : &found->second;
}

std::optional<Value> chosen_among_codes(Builder& builder, const Node& node, DType dtype,
                                        const std::function<Value(ValueId)>& codes_of,
                                        const std::function<std::optional<Expr>(Expr)>& fill) {
  const bool only_chooses = node.is<primitive::Formula, primitive::Reshape, primitive::Transpose,
                                    primitive::Slice, primitive::Concat, primitive::Reduce>();
  const auto definition = !only_chooses ? std::nullopt : with_leaves(node.definition, [&](Expr leaf) {
    return leaf.is(Op::constant) ? fill(leaf) : element(leaf->payload.integer, dtype, leaf->operands);
  });
  if (!definition) return std::nullopt;
  Graph& graph = builder.graph();
  Node choice{node.primitive,
              node.inputs,
              {graph.add_value({dtype, graph.shape(node.output())})},
              *definition,
              node.origin};
  for (ValueId& input : choice.inputs) {
    if (is_float(graph[input].type.dtype)) input = codes_of(input).id();
  }
  graph.nodes.push_back(std::move(choice));
  return Value(builder, graph.nodes.back().output());
}

Changes remove_absorbed_nodes(Graph& graph) {
  Changes changes = remove_dead_nodes(graph);
  std::unordered_set<size_t> working;
  for (const Node& node : graph.nodes) working.insert(node.origin);
  std::erase_if(changes, [&](const Change& change) { return working.contains(change.origin); });
  for (Change& change : changes) change.kind = Change::Kind::in_integers;
  return changes;
}

}  // namespace ingot
