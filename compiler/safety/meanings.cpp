#include "compiler/safety/meanings.hpp"

#include <algorithm>
#include <bit>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

bool fits_an_index(DType dtype) { return is_integer(dtype) && dtype != DType::uint64; }

Range range_of(DType dtype) {
  return fits_an_index(dtype) ? Range{lowest_of(dtype).integer, highest_of(dtype).integer} : Range{};
}

Range clamped(Range range) {
  return {std::clamp<Wide>(range.low, INT64_MIN, INT64_MAX),
          std::clamp<Wide>(range.high, INT64_MIN, INT64_MAX)};
}

Inequalities equality(const Polynomial& a, const Polynomial& b) { return {a - b, b - a}; }

/// Conditions can share their parts, so the number of facts needs a limit.
Inequalities both(Inequalities a, const Inequalities& b) {
  constexpr size_t most_facts = 32;
  a.insert(a.end(), b.begin(), b.end());
  a.resize(std::min(a.size(), most_facts));
  return a;
}

}  // namespace

Meanings::Scope::Scope(Meanings& meanings)
    : meanings_(meanings),
      facts_(meanings.facts_.mark()),
      names_(meanings.declared_.size()),
      distrusted_(meanings.distrusted_.size()),
      keys_(meanings.keys_.size()) {}

Meanings::Scope::~Scope() {
  Meanings& all = meanings_;
  all.facts_.rewind(facts_);
  for (; all.declared_.size() > names_; all.declared_.pop_back()) all.names_[all.declared_.back()].pop_back();
  for (; all.keys_.size() > keys_; all.keys_.pop_back()) all.made_.erase(all.keys_.back());
  all.distrusted_.resize(distrusted_);
  all.cache_.clear();
}

void Meanings::declare(Expr name, Meaning meaning) {
  names_[name].push_back(std::move(meaning));
  declared_.push_back(name);
  cache_.clear();
}

void Meanings::assign(Expr name, Meaning meaning) {
  if (std::vector<Meaning>& declarations = names_[name]; !declarations.empty())
    declarations.back() = std::move(meaning);
  cache_.clear();
}

void Meanings::assume(const Inequalities& facts) {
  for (const Polynomial& fact : facts) facts_.assume(fact);
}

Polynomial Meanings::anything(DType dtype) { return facts_.unknown(range_of(dtype)); }

template <class Make>
Polynomial Meanings::once(Op op, const std::vector<Polynomial>& operands, Make make, std::string name) {
  ExprNode node{.op = op, .dtype = DType::int64, .name = std::move(name)};
  for (const Polynomial& operand : operands) node.operands.push_back(operand.to_expr());
  const Expr key = intern(std::move(node));
  if (const auto found = made_.find(key); found != made_.end()) return found->second;
  Polynomial made = make();
  keys_.push_back(key);
  return made_[key] = std::move(made);
}

Meaning Meanings::of(Expr expr) {
  const DType dtype = expr.dtype();
  if (dtype != DType::boolean && !fits_an_index(dtype)) return {};
  const auto is_in_it = [&](Expr counter) { return depends_on(expr, counter); };
  if (dtype == DType::index && std::ranges::any_of(distrusted_, is_in_it)) return {anything(dtype)};
  if (const auto found = cache_.find(expr); found != cache_.end()) return found->second;
  Meaning meaning;
  try {
    if (expr.is(Op::counter) || expr.is(Op::variable)) {
      meaning = names_.at(expr).back();
    } else {
      meaning = dtype == DType::boolean ? of_boolean(expr) : Meaning{of_integer(expr)};
    }
  } catch (const Error&) {  // a coefficient overflows
    meaning = {anything(dtype)};
  }
  return cache_[expr] = std::move(meaning);
}

Polynomial Meanings::exact(Expr expr) {
  // Well within 64 bits, which leaves the proof room for its own arithmetic.
  const Polynomial limit = number(int64_t{1} << 58U);
  Polynomial sum = of(expr).value;
  const auto [low, high] = facts_.range_of(sum);
  try {
    if ((low >= INT64_MIN || facts_.proves(sum + limit)) && (high <= INT64_MAX || facts_.proves(limit - sum)))
      return sum;
  } catch (const Error&) {  // a coefficient overflows
    return anything(DType::index);
  }
  return once(Op::cast, {sum}, [&] { return facts_.unknown({}, {sum}); });
}

Meaning Meanings::of_boolean(Expr expr) {
  if (is_comparison(expr->op)) return fits_an_index(expr[0].dtype()) ? of_comparison(expr) : Meaning{};
  switch (expr->op) {
    case Op::bit_and: return {.if_true = both(of(expr[0]).if_true, of(expr[1]).if_true)};
    case Op::bit_or: return {.if_false = both(of(expr[0]).if_false, of(expr[1]).if_false)};
    case Op::bit_not: return {.if_true = of(expr[0]).if_false, .if_false = of(expr[0]).if_true};
    case Op::splat: return of(expr[0]);
    case Op::check: return of(expr[1]);
    case Op::reduce_lanes:
      if (expr->combiner() == Op::min) return {.if_true = of(expr[0]).if_true};
      return expr->combiner() == Op::max ? Meaning{.if_false = of(expr[0]).if_false} : Meaning{};
    default: return {};
  }
}

/// select(c, 6, 5) == 6 means what c does.
std::optional<Meaning> Meanings::of_flag(Op comparison, const Polynomial& difference) {
  if (difference.terms().empty() || difference.terms()[0].factors.size() != 1) return std::nullopt;
  const Term& lead = difference.terms()[0];
  const auto flag = flags_.find(lead.factors[0]);
  const Range rest = facts_.range_of(difference - Polynomial(lead));
  if (flag == flags_.end() || rest.low != rest.high || !rest.is_within({})) return std::nullopt;
  const auto holds = [&](Wide value) {
    const Wide sign = std::clamp<Wide>(lead.coefficient * value + rest.low, -1, 1);
    return apply(comparison, DType::index, {static_cast<int64_t>(sign)}).integer != 0;
  };
  const auto& [condition, if_true, if_false] = flag->second;
  if (holds(if_true) == holds(if_false)) return std::nullopt;
  return holds(if_true) ? condition : Meaning{.if_true = condition.if_false, .if_false = condition.if_true};
}

Meaning Meanings::of_comparison(Expr expr) {
  const Polynomial a = exact(expr[0]);
  const Polynomial b = exact(expr[1]);
  if (auto meaning = of_flag(expr->op, a - b)) return *meaning;
  const Polynomial one = number(1);
  if (expr.is(Op::lt)) return {.if_true = {b - a - one}, .if_false = {a - b}};
  if (expr.is(Op::le)) return {.if_true = {b - a}, .if_false = {a - b - one}};
  Inequalities if_unequal;
  if (facts_.proves(a - b)) if_unequal.push_back(a - b - one);
  if (facts_.proves(b - a)) if_unequal.push_back(b - a - one);
  if (expr.is(Op::eq)) return {.if_true = equality(a, b), .if_false = if_unequal};
  return {.if_true = if_unequal, .if_false = equality(a, b)};
}

Polynomial Meanings::of_integer(Expr expr) {
  const DType dtype = expr.dtype();
  switch (expr->op) {
    case Op::constant: return number(expr->payload.integer);
    case Op::size: return size(expr);
    case Op::splat: return of(expr[0]).value;
    case Op::check: return of(expr[1]).value;
    case Op::select: return choice(of(expr[0]), exact(expr[1]), exact(expr[2]));
    case Op::min:
    case Op::max: return extreme(expr->op, exact(expr[0]), exact(expr[1]));
    case Op::cast: {
      if (expr[0].dtype() == DType::boolean) return facts_.unknown({0, 1});
      if (!fits_an_index(expr[0].dtype())) return anything(dtype);
      const Polynomial value = exact(expr[0]);
      return clamped(facts_.range_of(value)).is_within(range_of(dtype)) ? value : anything(dtype);
    }
    case Op::load: return loaded(expr);
    default: return dtype == DType::index ? of_index(expr) : anything(dtype);
  }
}

Polynomial Meanings::of_index(Expr expr) {
  const auto operand = [&](size_t i) { return of(expr[i]).value; };
  switch (expr->op) {
    case Op::add:
    case Op::mul: {
      constexpr size_t most_terms = 64;  // products of sums grow exponentially
      Polynomial result = operand(0);
      for (size_t i = 1; i < expr->operands.size(); ++i) {
        result = expr.is(Op::add) ? std::move(result) + operand(i) : result * operand(i);
        const std::vector<Term>& terms = result.terms();
        if (terms.size() > most_terms || (!terms.empty() && terms[0].factors.size() > most_terms))
          return anything(DType::index);
      }
      return result;
    }
    case Op::sub: return operand(0) - operand(1);
    case Op::neg: return number(0) - operand(0);
    case Op::ramp: return operand(0) + operand(1) * lane(expr->lanes);
    case Op::div:
    case Op::mod: {
      const Polynomial divisor = exact(expr[1]);
      if (!is_positive(divisor)) return anything(DType::index);
      return expr.is(Op::div) ? quotient(exact(expr[0]), divisor) : remainder(exact(expr[0]), divisor);
    }
    case Op::shift_left:
    case Op::shift_right: {
      const int64_t distance = expr[1].as_integer().value_or(-1);
      if (distance < 0 || distance > 32) return anything(DType::index);
      const Polynomial power = number(int64_t{1} << distance);
      return expr.is(Op::shift_left) ? operand(0) * power : quotient(exact(expr[0]), power);
    }
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return bitwise(expr->op, exact(expr[0]), exact(expr[1]));
    default: return anything(DType::index);
  }
}

/// A size is as old as a constant, whenever it is first met.
Polynomial Meanings::size(Expr name) {
  if (!sizes_.contains(name))
    sizes_[name] = facts_.unknown({name->bounds.low, name->bounds.high}, {number(0)});
  return sizes_[name];
}

Polynomial Meanings::lane(int lanes) {
  if (!lanes_.contains(lanes)) lanes_[lanes] = facts_.unknown({0, lanes - 1});
  return lanes_[lanes];
}

Polynomial Meanings::extreme(Op op, const Polynomial& a, const Polynomial& b) {
  return once(op, {a, b}, [&] {
    const Range x = clamped(facts_.range_of(a));
    const Range y = clamped(facts_.range_of(b));
    const Polynomial sign = number(op == Op::min ? 1 : -1);
    Polynomial result =
        facts_.unknown(op == Op::min ? Range{std::min(x.low, y.low), std::min(x.high, y.high)}
                                     : Range{std::max(x.low, y.low), std::max(x.high, y.high)},
                       {a, b});
    facts_.distinguish({sign * (b - a), sign * (result - a)}, {sign * (a - b), sign * (result - b)});
    assume({sign * (a - result), sign * (b - result)});
    return result;
  });
}

Polynomial Meanings::loaded(Expr load) {
  const auto any = [&] { return anything(load.dtype()); };
  if (std::ranges::count(unchanging_, load->name) == 0) return any();
  const Polynomial element = once(Op::load, {of(load[0]).value}, any, load->name);
  return load[1] == true ? element : choice(of(load[1]), element, number(0));
}

Polynomial Meanings::choice(const Meaning& condition, const Polynomial& a, const Polynomial& b) {
  const Range x = clamped(facts_.range_of(a));
  const Range y = clamped(facts_.range_of(b));
  Polynomial result = facts_.unknown({std::min(x.low, y.low), std::max(x.high, y.high)});
  facts_.distinguish(both(equality(result, a), condition.if_true),
                     both(equality(result, b), condition.if_false));
  if (x.low == x.high && y.low == y.high) flags_[result.to_expr()] = {condition, x.low, y.low};
  return result;
}

Polynomial Meanings::quotient(const Polynomial& a, const Polynomial& b) {
  return once(Op::div, {a, b}, [&] {
    const Range x = clamped(facts_.range_of(a));
    const Range y = clamped(facts_.range_of(b));
    const auto divide = [](Wide numerator, Wide divisor) {
      return floor_div(static_cast<int64_t>(numerator), std::max<int64_t>(static_cast<int64_t>(divisor), 1));
    };
    const Wide low = x.low < 0 && facts_.proves(a) ? 0 : divide(x.low, x.low < 0 ? y.low : y.high);
    const std::vector<Polynomial> limits = facts_.limits_of(a);
    Polynomial result = facts_.unknown({low, divide(x.high, x.high < 0 ? y.high : y.low)}, {a, b});
    assume({a - b * result, b * result + b - number(1) - a});
    for (const Polynomial& limit : limits) {  // a < m * b, so a / b < m
      if (const auto most = exact_quotient(limit, b)) facts_.assume(*most - number(1) - result);
    }
    return result;
  });
}

Polynomial Meanings::remainder(const Polynomial& a, const Polynomial& b) {
  return once(Op::mod, {a, b}, [&] {
    const Polynomial rest = a - b * quotient(a, b);
    Polynomial result = facts_.unknown({0, clamped(facts_.range_of(b)).high - 1}, {a, b});
    assume(equality(result, rest));
    assume({result, b - number(1) - result});
    return result;
  });
}

Polynomial Meanings::bitwise(Op op, const Polynomial& a, const Polynomial& b) {
  return once(op, {a, b}, [&] {
    const Range x = clamped(facts_.range_of(a));
    const Range y = clamped(facts_.range_of(b));
    if (op == Op::bit_and && (x.low >= 0 || y.low >= 0)) {
      Polynomial result = facts_.unknown({0, (y.low >= 0 ? y : x).high}, {a, b});
      facts_.assume((y.low >= 0 ? b : a) - result);
      return result;
    }
    if (x.low < 0 || y.low < 0) return anything(DType::index);
    const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max(x.high, y.high))));
    return facts_.unknown({0, (Wide{1} << bits) - 1}, {a, b});
  });
}

}  // namespace ingot
