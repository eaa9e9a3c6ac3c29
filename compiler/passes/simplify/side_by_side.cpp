#include "compiler/passes/simplify/side_by_side.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

constexpr int deepest_chain = 12;

template <class Range, class Property>
bool agree(const Range& range, Property property) {
  return std::ranges::all_of(range, [&](const auto& one) {
    return std::invoke(property, one) == std::invoke(property, range.front());
  });
}

class Joiner {
 public:
  Joiner(Builder& builder, const Shape& widths, const Producers& producers)
      : builder_(builder), widths_(widths), producers_(producers) {}

  std::optional<Value> joined(const Values& values, int depth) {
    if (!agree(values, &Value::dtype) || depth > deepest_chain) return std::nullopt;
    if (agree(values, &Value::id) && (values[0].rank() == 0 || values[0].dim(-1) == 1)) return values[0];
    if (std::ranges::all_of(values, &Value::constant)) return joined_constants(values);

    Nodes nodes;
    for (const Value value : values) {
      if (!producers_.contains(value.id())) return std::nullopt;
      nodes.push_back(producers_.at(value.id()));
    }
    if (!agree(nodes, [](const Node* node) { return node->primitive.index(); })) return std::nullopt;
    if (nodes[0]->is<primitive::MatMul>()) return joined_products(nodes);
    return nodes[0]->is<primitive::Map>() ? joined_maps(nodes, depth) : std::nullopt;
  }

 private:
  using Nodes = std::vector<const Node*>;

  /// The operands of a wider Map so far, and the parts of the formulas that have been dealt with.
  struct Formula {
    Values operands;
    std::vector<std::pair<Exprs, Expr>> parts;
  };

  [[nodiscard]] std::optional<Value> joined_constants(Values values) const {
    const auto leading = [](Value x) { return part_of(x.shape(), 0, std::max<int64_t>(x.rank() - 1, 0)); };
    if (!agree(values, leading)) return std::nullopt;
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = broadcast_to(values[i], concatenated(leading(values[i]), {widths_[i]}));
    }
    return concat(values, -1);
  }

  /// Narrow weights stay narrow.
  [[nodiscard]] std::optional<Value> joined_weights(const Values& weights) const {
    if (!agree(weights, &Value::dtype)) return std::nullopt;
    if (std::ranges::all_of(weights, &Value::constant)) return concat(weights, 1);
    const Graph& graph = builder_.graph();
    std::vector<Node> quantized;
    Values halves;
    for (const Value part : weights) {
      if (!producers_.contains(part.id())) return std::nullopt;
      const Node& node = *producers_.at(part.id());
      if (is_widening(graph, node)) halves.emplace_back(builder_, node.inputs[0]);
      if (node.is<primitive::QuantizedMatrix>() &&
          (quantized.empty() || have_one_format(graph, node, quantized[0])))
        quantized.push_back(node);
    }
    if (quantized.size() == weights.size()) return join_columns(builder_, quantized);
    const auto whole = halves.size() == weights.size() ? joined_weights(halves) : std::nullopt;
    if (!whole) return std::nullopt;
    return whole->constant() != nullptr ? widened_constant(builder_, *whole->constant())
                                        : cast(DType::float32, *whole);
  }

  [[nodiscard]] std::optional<Value> joined_products(const Nodes& nodes) const {
    Values weights;
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Value right = weights.emplace_back(builder_, nodes[i]->inputs[1]);
      if (right.rank() != 2 || right.dim(1) != widths_[i]) return std::nullopt;
    }
    if (!agree(nodes, [](const Node* node) { return node->inputs[0]; })) return std::nullopt;
    const auto right = joined_weights(weights);
    if (!right) return std::nullopt;
    const Value left(builder_, nodes[0]->inputs[0]);
    const bool is_widened = nodes[0]->definition.dtype() != left.dtype();
    return (is_widened ? integer_matmul : matmul)(left, *right);
  }

  std::optional<Value> joined_maps(const Nodes& nodes, int depth) {
    Exprs formulas;
    for (const Node* node : nodes) formulas.push_back(node->as<primitive::Map>()->formula);
    Formula formula;
    const auto body = common_form(formulas, nodes, formula, depth);
    if (!body || formula.operands.empty()) return std::nullopt;
    return map(formula.operands, [&](const Exprs& arguments) {
      return replacing(Op::element,
                       [&](Expr argument) { return arguments[argument->payload.integer]; })(*body);
    });
  }

  /// Where the formulas differ in a number, that becomes a vector.
  std::optional<Expr> common_form(const Exprs& parts, const Nodes& nodes, Formula& formula, int depth) {
    const Expr first = parts[0];
    if (agree(parts, std::identity()) && !first->contains(Op::element)) return first;
    const auto done = std::ranges::find(formula.parts, parts, &std::pair<Exprs, Expr>::first);
    if (done != formula.parts.end()) return done->second;
    const auto form = [](Expr part) { return std::tuple(part->op, part.dtype(), part->operands.size()); };
    if (!agree(parts, form) || first.dtype() == DType::index) return std::nullopt;

    if (first.is(Op::element) || first.is(Op::constant)) {
      Values leaves;
      for (size_t i = 0; i < parts.size(); ++i) {
        leaves.push_back(first.is(Op::element) ? Value(builder_, nodes[i]->inputs[parts[i]->payload.integer])
                                               : scalar(builder_, first.dtype(), parts[i]));
      }
      const auto operand = joined(leaves, depth + 1);
      if (!operand) return std::nullopt;
      formula.operands.push_back(*operand);
      return formula.parts.emplace_back(parts, element(std::ssize(formula.operands) - 1, first.dtype(), {}))
          .second;
    }
    if (!is_arithmetic(first->op)) return std::nullopt;
    Exprs operands;
    for (size_t position = 0; position < first->operands.size(); ++position) {
      Exprs inner;
      for (const Expr part : parts) inner.push_back(part[position]);
      const auto operand = common_form(inner, nodes, formula, depth);
      if (!operand) return std::nullopt;
      operands.push_back(*operand);
    }
    return formula.parts.emplace_back(parts, rebuild(first, operands)).second;
  }

  Builder& builder_;
  const Shape& widths_;
  const Producers& producers_;
};

}  // namespace

std::optional<Value> side_by_side(const Values& values, const Shape& widths, const Producers& producers) {
  return Joiner(values[0].builder(), widths, producers).joined(values, 0);
}

}  // namespace ingot
