// Between integers and the next Quantize, all constant factors and summands become one of each:
//
//   quantize(relu(float(sums) * s + b), t)            ->   round(float(sums) * (s / t) + b / t)
//   quantize(dequantize(x, r) + dequantize(y, s), t)  ->   round(float(x) * (r / t) + float(y) * (s / t))
//
// A Relu or Clip stays only if saturation does not do its work anyway.
#include <algorithm>
#include <cmath>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/dequantized.hpp"

namespace ingot {
namespace {

constexpr size_t most_terms = 2;

/// clamp(offset + the sum of integers * factor, low, high). Without terms, it is a constant.
struct Affine {
  struct Term {
    Value integers;
    Value factor;
  };
  std::vector<Term> terms;
  Value offset;
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  [[nodiscard]] bool is_bounded() const { return !std::isinf(low) || !std::isinf(high); }
  [[nodiscard]] bool is_rectified() const { return low == 0 && std::isinf(high); }
};

Value number(Builder& builder, Expr value) { return scalar(builder, DType::float32, value); }

bool is_finite_constant(Value x) {
  return x.constant() != nullptr && std::ranges::all_of(x.constant()->elements<float>(),
                                                        [](float value) { return std::isfinite(value); });
}

bool is_positive(Value x) {
  return x.constant() != nullptr &&
         std::ranges::all_of(x.constant()->elements<float>(), [](float value) { return value > 0; });
}

/// `x` with `change` applied to its factors and its offset. They must come out as constants.
std::optional<Affine> rescaled(Affine x, const std::function<Value(Value)>& change) {
  x.offset = change(x.offset);
  for (Affine::Term& term : x.terms) {
    term.factor = change(term.factor);
    if (!is_finite_constant(term.factor)) return std::nullopt;
  }
  return is_finite_constant(x.offset) ? std::optional(x) : std::nullopt;
}

/// `a` has terms.
std::optional<Affine> combined(Op op, Affine a, const Affine& b) {
  if (op == Op::min || op == Op::max) {
    const auto limit = b.terms.empty() ? constant_scalar(b.offset) : std::nullopt;
    if (!limit || !std::isfinite((*limit)->payload.real())) return std::nullopt;
    for (double* bound : {&a.low, &a.high}) {
      *bound = apply(op, DType::float64, Scalar::of_real(*bound), (*limit)->payload).real();
    }
    return a;
  }
  if (op == Op::mul && b.terms.empty() && (!a.is_bounded() || (a.is_rectified() && is_positive(b.offset))))
    return rescaled(a, [&](Value x) { return x * b.offset; });
  if (a.is_bounded() || b.is_bounded()) return std::nullopt;
  if (op != Op::add || a.terms.size() + b.terms.size() > most_terms) return std::nullopt;
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  a.offset = a.offset + b.offset;
  return a;
}

/// `steps` rounded and moved by the zero point.
Value codes_of(const Affine& steps, Expr zero_point) {
  Values operands{compacted(steps.offset)};
  for (const Affine::Term& term : steps.terms) operands.insert(operands.end(), {term.integers, term.factor});
  return map(operands, [&](const Exprs& x) {
    Expr total = x[0];
    for (size_t term = 1; term < x.size(); term += 2)
      total = fma(cast(DType::float32, x[term]), x[term + 1], total);
    const auto matters = [&](double bound, double infinity) {
      return code_of(cast(DType::float32, bound), zero_point) !=
             code_of(cast(DType::float32, infinity), zero_point);
    };
    if (matters(steps.low, -HUGE_VAL)) total = max(total, steps.low);
    if (matters(steps.high, HUGE_VAL)) total = min(total, steps.high);
    return code_of(total, zero_point);
  });
}

class ScaleFolder {
 public:
  std::optional<Value> operator()(Builder& builder, const Node& node) {
    if (ends_basic_block(node)) values_.clear();
    if (node.is<primitive::Quantize>()) return folded(builder, node);
    if (auto result = affine_result(builder, node)) values_.emplace(node.output(), std::move(*result));
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<Affine> affine_result(Builder& builder, const Node& node) const {
    if (const auto source = dequantized_by(builder, node)) {
      const auto& [integers, zero_point] = source->codes;
      if (zero_point.constant() == nullptr || source->scale.constant() == nullptr) return std::nullopt;
      const Affine steps{{{integers, number(builder, 1)}}, 0 - cast(DType::float32, zero_point)};
      return rescaled(steps, [&](Value x) { return x * source->scale; });
    }
    const auto* map = node.as<primitive::Map>();
    if (map == nullptr || map->formula.dtype() != DType::float32) return std::nullopt;
    const Expr formula = map->formula;
    if (formula.is(Op::cast) && formula[0].is(Op::element) && is_integer(formula[0].dtype())) {
      return Affine{{{{builder, node.inputs[formula[0]->payload.integer]}, number(builder, 1)}},
                    number(builder, 0)};
    }
    const auto is_affine = [&](ValueId input) { return values_.contains(input); };
    if (formula->operands.size() != 2 || std::ranges::none_of(node.inputs, is_affine)) return std::nullopt;
    auto a = operand(builder, node, formula[0]);
    auto b = operand(builder, node, formula[1]);
    if (!a || !b) return std::nullopt;
    if (a->terms.empty()) std::swap(a, b);
    return combined(formula->op, *a, *b);
  }

  [[nodiscard]] std::optional<Affine> operand(Builder& builder, const Node& node, Expr argument) const {
    if (argument.dtype() != DType::float32) return std::nullopt;
    if (argument.is(Op::constant)) return Affine{.offset = number(builder, argument)};
    if (!argument.is(Op::element)) return std::nullopt;
    const Value input(builder, node.inputs[argument->payload.integer]);
    if (const auto found = values_.find(input.id()); found != values_.end()) return found->second;
    return input.constant() != nullptr ? std::optional(Affine{.offset = input}) : std::nullopt;
  }

  [[nodiscard]] std::optional<Value> folded(Builder& builder, const Node& node) const {
    const auto parameters = scale_and_zero_point(builder, node);
    const auto real = values_.find(node.inputs[0]);
    if (real == values_.end() || !parameters) return std::nullopt;
    const auto [scale, zero_point] = *parameters;
    auto steps = rescaled(real->second, [&](Value x) { return x / Value(builder, node.inputs[1]); });
    if (!steps) return std::nullopt;
    steps->low /= scale->payload.real();
    steps->high /= scale->payload.real();
    const Value codes = codes_of(*steps, zero_point);
    return codes.shape() == builder.graph().shape(node.output()) ? std::optional(codes) : std::nullopt;
  }

  std::unordered_map<ValueId, Affine> values_;
};

}  // namespace

Changes fold_scales(Graph& graph, const PassContext&) {
  if (std::ranges::none_of(graph.nodes, &Node::is<primitive::Quantize>)) return {};
  rewrite_nodes(graph, ScaleFolder());
  return remove_absorbed_nodes(graph);
}

}  // namespace ingot
