#include "compiler/ir/expr/bounds.hpp"

#include <algorithm>

#include "compiler/ir/expr/polynomial.hpp"

namespace ingot {
namespace {

bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

Interval operator+(Interval a, Interval b) {
  const auto sum = [](int64_t x, int64_t y, int64_t unbounded) {
    int64_t result = 0;
    return is_infinite(x) || is_infinite(y) || __builtin_add_overflow(x, y, &result) ? unbounded : result;
  };
  return {sum(a.low, b.low, INT64_MIN), sum(a.high, b.high, INT64_MAX)};
}

Interval operator*(Interval a, Interval b) {
  const auto product = [](int64_t x, int64_t y) -> int64_t {
    int64_t result = 0;
    if (x == 0 || y == 0) return 0;
    if (!is_infinite(x) && !is_infinite(y) && !__builtin_mul_overflow(x, y, &result)) return result;
    return (x < 0) == (y < 0) ? INT64_MAX : INT64_MIN;
  };
  const auto [low, high] = std::minmax(
      {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

Interval quotient_bounds(Interval a, Interval b) {
  if (b.low < 0) return {};
  const auto quotient = [](int64_t x, int64_t y, int64_t unbounded) {
    return x == unbounded ? x : floor_div(x, std::max<int64_t>(y, 1));
  };
  const Interval result{quotient(a.low, a.low < 0 ? b.low : b.high, INT64_MIN),
                        quotient(a.high, a.high < 0 ? b.high : b.low, INT64_MAX)};
  if (b.low > 0) return result;
  return {std::min<int64_t>(result.low, 0), std::max<int64_t>(result.high, 0)};
}

Interval remainder_bounds(Interval a, Interval b) {
  if (b.low < 0) return {};
  const int64_t high = is_infinite(b.high) ? b.high : std::max<int64_t>(b.high - 1, 0);
  return {0, a.low >= 0 ? std::min(a.high, high) : high};
}

Interval bounds_of_type(DType dtype) {
  if (is_float(dtype) || size_of(dtype) == 8) return {};
  return {lowest_of(dtype).integer, highest_of(dtype).integer};
}

/// Expressions that are at least `factor` (or at most, if not `above`), and simpler than it.
Exprs symbolic_bounds(Expr factor, bool above) {
  if (factor.is(Op::counter)) return {above ? factor[0] - 1 : 0};
  if (factor.is(Op::mod) && factor[1]->bounds.low >= 1) return {above ? factor[1] - 1 : 0};
  if (factor.is(above ? Op::min : Op::max)) return factor->operands;
  return {};
}

bool is_nonnegative(const Polynomial& sum, int& budget);

/// Tries to prove `sum` >= 0 by putting a bound in the place of one factor of `term`.
bool is_nonnegative_at_worst(const Polynomial& sum, const Term& term, size_t position, int& budget) {
  Term rest = term;
  rest.factors.erase(rest.factors.begin() + static_cast<ptrdiff_t>(position));
  if (std::ranges::any_of(rest.factors, [](Expr factor) { return factor->bounds.low < 0; })) return false;
  for (const Expr bound : symbolic_bounds(term.factors[position], term.coefficient < 0)) {
    if (--budget < 0) return false;
    if (is_nonnegative(sum - Polynomial(term) + Polynomial(rest) * Polynomial(bound), budget)) return true;
  }
  return false;
}

bool is_nonnegative(const Polynomial& sum, int& budget) {
  Interval total{0, 0};
  for (const Term& term : sum.terms()) {
    Interval product{term.coefficient, term.coefficient};
    for (const Expr factor : term.factors) product = product * factor->bounds;
    total = total + product;
  }
  if (total.low >= 0) return true;
  if (total.high < 0) return false;
  for (const bool negative : {true, false}) {
    for (const Term& term : sum.terms()) {
      if ((term.coefficient < 0) != negative) continue;
      for (size_t i = 0; i < term.factors.size(); ++i) {
        if (!negative && !term.factors[i].is(Op::max)) continue;  // constant bounds said all of the others
        if (is_nonnegative_at_worst(sum, term, i, budget)) return true;
      }
    }
  }
  return false;
}

}  // namespace

Interval bounds_of(const ExprNode& node) {
  if (node.dtype != DType::index) return {};
  const auto operand = [&](size_t i) { return node.operands[i]->bounds; };
  switch (node.op) {
    case Op::constant: return {node.payload.integer, node.payload.integer};
    case Op::size: return {node.payload.integer, largest_size};
    case Op::counter: return {0, std::clamp<int64_t>(operand(0).high, 1, largest_size) - 1};
    case Op::add:
    case Op::mul: {
      Interval result = operand(0);
      for (size_t i = 1; i < node.operands.size(); ++i) {
        result = node.op == Op::add ? result + operand(i) : result * operand(i);
      }
      return result;
    }
    case Op::div: return quotient_bounds(operand(0), operand(1));
    case Op::mod: return remainder_bounds(operand(0), operand(1));
    case Op::min:
      return {std::min(operand(0).low, operand(1).low), std::min(operand(0).high, operand(1).high)};
    case Op::max:
      return {std::max(operand(0).low, operand(1).low), std::max(operand(0).high, operand(1).high)};
    case Op::select:
    case Op::when:
      return {std::min(operand(1).low, operand(2).low), std::max(operand(1).high, operand(2).high)};
    case Op::check: return operand(1);
    case Op::splat: return operand(0);
    case Op::ramp: return operand(0) + operand(1) * Interval{0, node.lanes - 1};
    case Op::cast: return bounds_of_type(node.operands[0].dtype());
    default: return {};
  }
}

bool provably_le(Expr a, Expr b) {
  if (a == b || a->bounds.high <= b->bounds.low) return true;
  if (a->bounds.low > b->bounds.high || a->lanes > 1 || b->lanes > 1) return false;
  const auto is_extreme = [](Expr e) {
    return e->bounds.low > largest_size || e->bounds.high < -largest_size;
  };
  if (is_extreme(a) || is_extreme(b)) return false;  // their difference could overflow
  int budget = 12;
  return is_nonnegative(Polynomial(b) - Polynomial(a), budget);
}

}  // namespace ingot
