#include "compiler/ir/expr/ranges.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

/// `op` is min or max.
Expr extreme(Op op, Expr a, Expr b) {
  if (a == b) return a;
  if (!is_half(a.dtype())) return make(op, {a, b});
  return cast(a.dtype(), make(op, {cast(DType::float32, a), cast(DType::float32, b)}));
}

Range hull(Range a, Range b) { return {extreme(Op::min, a.low, b.low), extreme(Op::max, a.high, b.high)}; }
Range point(Expr value) { return {value, value}; }
Range negated(Range truth) { return {!truth.high, !truth.low}; }

Range of_equality(Range a, Range b) {
  return {eq(a.low, a.high) && eq(b.low, b.high) && eq(a.low, b.low), !(a.high < b.low || b.high < a.low)};
}

Range of_choice(Range condition, Range a, Range b) {
  const Range either = hull(a, b);
  return {select(condition.low, a.low, select(condition.high, either.low, b.low)),
          select(condition.low, a.high, select(condition.high, either.high, b.high))};
}

int bits_of(DType dtype) { return static_cast<int>(8 * size_of(dtype)); }

}  // namespace

Range Ranges::operator()(Expr expr) {
  if (const auto found = found_.find(expr); found != found_.end()) return found->second;
  const auto counters_in = [&](Expr part) {
    return std::ranges::count_if(counters_, [&](Expr counter) { return depends_on(part, counter); });
  };
  const auto varying = counters_in(expr);
  if (varying == 0) return point(expr);
  bool follows_data = false;
  for_each(Op::load, expr, [&](Expr load) { follows_data = follows_data || counters_in(load) > 0; });
  const auto ruled = varying == 1 && follows_data ? std::nullopt : by_rule(expr);
  return found_.emplace(expr, ruled ? *ruled : of_leaf_(expr)).first->second;
}

std::optional<Range> Ranges::by_rule(Expr expr) {
  if (!is_arithmetic(expr->op)) return std::nullopt;
  const auto operand = [&](size_t i) { return (*this)(expr[i]); };
  const auto rising = [&] {
    Exprs lows;
    Exprs highs;
    for (const Expr part : expr->operands) {
      lows.push_back((*this)(part).low);
      highs.push_back((*this)(part).high);
    }
    return Range{rebuild(expr, lows), rebuild(expr, highs)};
  };
  const auto in_order = [&](const auto& rule) {
    const Range first = operand(0);
    return rule(first, operand(1));
  };
  const DType dtype = expr[0].dtype();
  const bool has_signs = is_float(dtype) || is_signed(dtype);
  const bool is_logic = dtype == DType::boolean;
  switch (expr->op) {
    case Op::add:
    case Op::sub:
    case Op::mul: {
      if (!has_signs) return std::nullopt;
      Range result = operand(0);
      for (size_t i = 1; i < expr->operands.size(); ++i) result = of_arithmetic(expr->op, result, operand(i));
      return result;
    }
    case Op::neg:
    case Op::abs: {
      if (!has_signs) return std::nullopt;
      const Range plain = operand(0);
      const Range opposite = of_arithmetic(Op::sub, point(cast(dtype, 0)), plain);
      if (expr.is(Op::neg)) return opposite;
      return Range{max(max(plain.low, opposite.low), 0), max(plain.high, opposite.high)};
    }
    case Op::div:
      return expr[1].is(Op::constant) && (expr[1] > 0) == true ? std::optional(rising()) : std::nullopt;
    case Op::min:
    case Op::max:
    case Op::floor:
    case Op::ceil:
    case Op::round: return rising();
    case Op::bit_and:
    case Op::bit_or: return is_logic ? std::optional(rising()) : std::nullopt;
    case Op::bit_not: return is_logic ? std::optional(negated(operand(0))) : std::nullopt;
    case Op::eq: return in_order(of_equality);
    case Op::ne: return negated(in_order(of_equality));
    case Op::lt: return in_order([](Range a, Range b) { return Range{a.high < b.low, !(b.high <= a.low)}; });
    case Op::le: return in_order([](Range a, Range b) { return Range{a.high <= b.low, !(b.high < a.low)}; });
    case Op::cast: return of_cast(expr.dtype(), expr[0]);
    case Op::select:
      return in_order([&](Range condition, Range a) { return of_choice(condition, a, operand(2)); });
    default: return std::nullopt;
  }
}

Range Ranges::of_arithmetic(Op op, Range a, Range b) {
  if (const DType dtype = a.low.dtype(); !is_float(dtype)) {
    const int bits = std::min(op == Op::mul ? bits_of(dtype) / 2 - 1 : bits_of(dtype) - 2, 48);
    for (const Range range : {a, b}) require_within(range, bits);
  }
  if (op == Op::add) return {a.low + b.low, a.high + b.high};
  if (op == Op::sub) return {a.low - b.high, a.high - b.low};
  const auto times = [&](Expr factor) { return hull(point(a.low * factor), point(a.high * factor)); };
  return hull(times(b.low), times(b.high));
}

std::optional<Range> Ranges::of_cast(DType to, Expr operand) {
  const DType from = operand.dtype();
  const bool may_wrap = !is_float(to) && from != DType::boolean;
  if (to != DType::boolean && may_wrap && (is_float(from) || !is_signed(to) || from == DType::uint64))
    return std::nullopt;
  const Range range = (*this)(operand);
  if (to == DType::boolean) return negated(of_equality(range, point(cast(from, 0))));
  if (may_wrap && size_of(to) < 8) require_within(range, bits_of(to) - 1);
  return Range{cast(to, range.low), cast(to, range.high)};
}

void Ranges::require_within(Range range, int bits) {
  const int64_t limit = int64_t{1} << bits;
  are_sound_ = are_sound_ && cast(DType::int64, range.low) > -limit && cast(DType::int64, range.high) < limit;
}

}  // namespace ingot
