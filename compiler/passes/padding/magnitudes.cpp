#include "compiler/passes/padding/magnitudes.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/simplify/refine_means.hpp"

namespace ingot {
namespace {

constexpr Magnitude unbounded;

Magnitude of_tensor(const Tensor& tensor) {
  double largest = 0;
  const auto take = [&](double element) { largest = std::max(largest, std::abs(element)); };
  if (tensor.dtype() == DType::float32) {
    std::ranges::for_each(tensor.elements<float>(), take);
  } else {
    for (int64_t position = 0; position < tensor.size(); ++position) take(tensor.real_at(position));
  }
  return {largest};
}

Magnitude of_type(DType dtype) {
  if (dtype == DType::boolean) return {1};
  return is_float(dtype) ? unbounded : Magnitude{std::ldexp(1, 8 * static_cast<int>(size_of(dtype)))};
}

/// Says that a number is at least factor * q^exponent, or at most that if the exponent is negative, where q
/// is the sum of a row's squares.
struct Growth {
  double factor = 1;
  double exponent = 1;

  [[nodiscard]] Growth raised(double power) const { return {std::pow(factor, power), exponent * power}; }
};

std::optional<Growth> growth_of(Expr expr, const std::function<bool(Expr)>& is_sum_of_squares) {
  if (is_sum_of_squares(expr)) return Growth{};
  if (!is_arithmetic(expr->op)) return std::nullopt;
  Exprs varying = part_of(expr->operands, expr.is(Op::select) ? 1 : 0);
  const auto constant = std::ranges::find(varying, Op::constant, [](Expr operand) { return operand->op; });
  const double number = constant == varying.end() ? 1 : *real_of(*constant);
  if (constant != varying.end()) varying.erase(constant);
  const auto inner = varying.size() == 1 ? growth_of(varying[0], is_sum_of_squares) : std::nullopt;
  if (!inner) return std::nullopt;

  const auto scaled = [](Growth growth, double by) {
    return by > 0 ? std::optional(Growth{growth.factor * by, growth.exponent}) : std::nullopt;
  };
  const bool is_first = expr[0] == varying[0];
  switch (expr->op) {
    case Op::cast: return is_float(expr.dtype()) ? inner : std::nullopt;
    case Op::abs: return inner;
    case Op::sqrt: return inner->raised(0.5);
    case Op::pow: return is_first ? std::optional(inner->raised(number)) : std::nullopt;
    case Op::mul: return scaled(*inner, number);
    case Op::div: return is_first ? scaled(*inner, 1 / number) : scaled(inner->raised(-1), number);
    case Op::add:
    case Op::max: return inner->exponent > 0 && number >= 0 ? inner : std::nullopt;
    case Op::select: return inner->exponent > 0 && number == unbounded.factor ? inner : std::nullopt;
    default: return std::nullopt;
  }
}

/// Whether `sum` adds up the squares of the row that `read` is in.
bool sums_squares_of(const Graph& graph, Expr sum, Expr read) {
  if (!sum.is(Op::reduce) || sum->combiner() != Op::add || !read.is(Op::element) || read->operands.empty())
    return false;
  Exprs indices = read->operands;
  indices.back() = sum[0];
  const Expr term = rebuild(read, indices);
  return sum[0][0] == graph.shape(value_of(read)).back() && sum[1] == term * term;
}

}  // namespace

Magnitude operator+(Magnitude a, Magnitude b) { return {a.factor + b.factor, std::max(a.power, b.power)}; }

Magnitude operator*(Magnitude a, Magnitude b) {
  constexpr int highest_power = 16;
  const Magnitude product{a.factor * b.factor, a.power + b.power};
  return std::isnan(product.factor) || product.power > highest_power ? unbounded : product;
}

Magnitude larger(Magnitude a, Magnitude b) {
  return {std::max(a.factor, b.factor), std::max(a.power, b.power)};
}

std::optional<double> real_of(Expr expr) {
  if (!expr.is(Op::constant)) return std::nullopt;
  return convert(expr->payload, expr.dtype(), DType::float64).real();
}

std::optional<double> Magnitudes::radius_of(Expr expr) const {
  if (!expr.is(Op::mul) && !expr.is(Op::div)) return std::nullopt;
  for (size_t side = 0; side < (expr.is(Op::mul) ? 2 : 1); ++side) {
    const Expr x = expr[side];
    if (!x.is(Op::element) || !is_float(x.dtype())) continue;
    const Node* centring = node_of_(value_of(x));
    const Expr difference = centring != nullptr ? definition_at(graph_, *centring, x->operands) : x;
    const Expr scale = expanded(graph_, expr[1 - side], [&](ValueId value) {
      const bool is_row =
          value == value_of(x) || (centring != nullptr && std::ranges::count(centring->inputs, value) > 0);
      return is_row ? nullptr : node_of_(value);
    });
    const auto growth = growth_of(scale, [&](Expr sum) {
      if (sums_squares_of(graph_, sum, x)) return true;
      return sum.is(Op::select) && difference.is(Op::sub) && sums_squares_of(graph_, sum[2], difference[0]) &&
             sum == centred_squares(sum[2], difference[1], sum[2][0][0]);
    });
    if (!growth) continue;
    const Growth factor = expr.is(Op::div) ? growth->raised(-1) : *growth;
    if (factor.exponent == -0.5) return factor.factor;
  }
  return std::nullopt;
}

Magnitude Magnitudes::of(Expr expr) {
  if (const auto found = exprs_.find(expr); found != exprs_.end()) return found->second;
  Magnitude result = of_operation(expr);
  if (const Magnitude limit = of_type(expr.dtype()); limit.factor < result.factor) result = limit;
  return exprs_[expr] = result;
}

Magnitude Magnitudes::of_value(ValueId value) {
  constexpr int deepest = 64;
  if (const auto found = values_.find(value); found != values_.end()) return found->second;
  Magnitude result;
  if (graph_[value].constant) {
    result = of_tensor(*graph_[value].constant);
  } else if (std::ranges::count(graph_.inputs, value, &Port::value) > 0) {
    inputs_.insert(value);
    result = {1, 1};
  } else if (const Node* node = node_of_(value); node != nullptr && depth_ < deepest) {
    ++depth_;
    result = of(definition_at(graph_, *node, axis_counters(graph_.shape(value))));
    --depth_;
  }
  return values_[value] = result;
}

Magnitude Magnitudes::of_quotient(Expr dividend, Expr divisor) {
  const Node* node = dividend.is(Op::element) ? node_of_(value_of(dividend)) : nullptr;
  const Expr product = node != nullptr ? definition_at(graph_, *node, dividend->operands) : dividend;
  if (!product.is(Op::mul)) return unbounded;
  for (size_t side = 0; side < 2; ++side) {
    if (const auto radius = radius_of(product[side] / divisor))
      return of(product[1 - side]) * Magnitude{*radius};
  }
  return unbounded;
}

Magnitude Magnitudes::of_operation(Expr expr) {
  if (const auto radius = radius_of(expr)) return {*radius};
  const bool may_wrap =
      is_unsigned(expr.dtype()) && !expr.is(Op::element) && !expr.is(Op::bit_and) && !expr.is(Op::constant);
  if (may_wrap || expr.dtype() == DType::boolean) return unbounded;  // but for its type
  if (expr.dtype() == DType::index) {
    return {std::max(-static_cast<double>(expr->bounds.low), static_cast<double>(expr->bounds.high))};
  }
  switch (expr->op) {
    case Op::constant: return std::isnan(*real_of(expr)) ? unbounded : Magnitude{std::abs(*real_of(expr))};
    case Op::element: return of_value(value_of(expr));
    case Op::add:
    case Op::sub: return of(expr[0]) + of(expr[1]);
    case Op::mul: return of(expr[0]) * of(expr[1]);
    case Op::div: {
      const double divisor = std::abs(real_of(expr[1]).value_or(0));
      return divisor > 0 ? of(expr[0]) * Magnitude{1 / divisor} : of_quotient(expr[0], expr[1]);
    }
    case Op::min:
    case Op::max: return larger(of(expr[0]), of(expr[1]));
    case Op::neg:
    case Op::abs:
    case Op::cast: return of(expr[0]);
    case Op::round: return of(expr[0]) + Magnitude{1};
    case Op::bit_and: return real_of(expr[1]).value_or(-1) >= 0 ? of(expr[1]) : unbounded;
    case Op::sin:
    case Op::cos:
    case Op::tanh:
    case Op::erf: return {1};
    case Op::select:
    case Op::when: return larger(of(expr[1]), of(expr[2]));
    case Op::check: return of(expr[1]);
    case Op::reduce:
      if (expr->combiner() == Op::mul) return unbounded;
      return expr->combiner() == Op::add ? of(expr[0][0]) * of(expr[1]) : of(expr[1]);
    default: return unbounded;
  }
}

}  // namespace ingot
