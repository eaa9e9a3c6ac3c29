// A proof assumes the opposite, and adds multiples of facts to that claim until it is plainly false. Each
// step cancels the newest unknown, as in Fourier-Motzkin elimination, but the multiples may be polynomials:
//
//   row * n + column - rows * n >= 0    the claim
//   row * n + n - 1 - rows * n  >= 0    plus 1 times  n - 1 - column >= 0
//   -1                          >= 0    plus n times  rows - 1 - row >= 0
#include "compiler/safety/facts.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr Wide infinity = Wide{1} << 120U;

Range operator*(Range a, Range b) {
  const auto product = [](Wide x, Wide y) {
    Wide result = 0;
    if (__builtin_mul_overflow(x, y, &result)) return (x < 0) == (y < 0) ? infinity : -infinity;
    return std::clamp(result, -infinity, infinity);
  };
  const auto [low, high] = std::minmax(
      {product(a.low, b.low), product(a.low, b.high), product(a.high, b.low), product(a.high, b.high)});
  return {low, high};
}

Range operator+(Range a, Range b) {
  const auto sum = [](Wide x, Wide y, Wide unbounded) {
    return x == unbounded || y == unbounded ? unbounded : std::clamp(x + y, -infinity, infinity);
  };
  return {sum(a.low, b.low, -infinity), sum(a.high, b.high, infinity)};
}

size_t number_of(Expr unknown) { return unknown->payload.integer; }

/// What multiplies `unknown` in `sum`.
Polynomial weight_of(Expr unknown, const Polynomial& sum) {
  Polynomial weight;
  for (const Term& term : sum.terms()) {
    const auto place = std::ranges::find(term.factors, unknown);
    if (place == term.factors.end()) continue;
    Term rest = term;
    rest.factors.erase(rest.factors.begin() + (place - term.factors.begin()));
    weight = std::move(weight) + Polynomial(std::move(rest));
  }
  return weight;
}

/// Over the integers, 4 x - 1 >= 0 says that x - 1 >= 0.
Polynomial tightened(Polynomial sum) {
  int64_t divisor = 0;
  for (const Term& term : sum.terms()) {
    if (term.coefficient == INT64_MIN) return sum;
    if (!term.factors.empty()) divisor = std::gcd(divisor, term.coefficient);
  }
  if (divisor <= 1) return sum;
  Polynomial result;
  for (const Term& term : sum.terms())
    result = std::move(result) + Polynomial(Term{floor_div(term.coefficient, divisor), term.factors});
  return result;
}

}  // namespace

std::optional<Polynomial> exact_quotient(const Polynomial& sum, const Polynomial& divisor) {
  if (divisor.terms().size() != 1 || divisor.terms()[0].coefficient < 0) return std::nullopt;
  const Term& by = divisor.terms()[0];
  Polynomial result;
  for (Term term : sum.terms()) {
    if (term.coefficient % by.coefficient != 0) return std::nullopt;
    term.coefficient /= by.coefficient;
    for (const Expr factor : by.factors) {
      const auto place = std::ranges::find(term.factors, factor);
      if (place == term.factors.end()) return std::nullopt;
      term.factors.erase(place);
    }
    result = std::move(result) + Polynomial(std::move(term));
  }
  return result;
}

Polynomial Facts::unknown(Range range, const std::vector<Polynomial>& operands) {
  const size_t own = unknowns_.size();
  size_t age = operands.empty() ? own : 0;
  for (const Polynomial& operand : operands) {
    if (const Expr newest = newest_in(operand); newest.defined())
      age = std::max(age, unknowns_[number_of(newest)].age);
  }
  unknowns_.push_back({range, age});
  return Polynomial(intern({.op = Op::variable, .payload = {static_cast<int64_t>(own)}}));
}

void Facts::distinguish(Inequalities first, Inequalities second) {
  unknowns_.back().cases = {std::move(first), std::move(second)};
}

void Facts::assume(const Polynomial& nonnegative) {
  for (const Term& term : nonnegative.terms()) {
    for (const Expr factor : term.factors) {
      std::vector<size_t>& mentions = unknowns_[number_of(factor)].facts;
      if (mentions.empty() || mentions.back() != facts_.size()) mentions.push_back(facts_.size());
    }
  }
  facts_.push_back({tightened(nonnegative), newest_in(nonnegative)});

  // A product that is positive has no factor of zero.
  const std::vector<Term>& terms = nonnegative.terms();
  if (terms.size() != 2 || terms[0].factors.size() < 2 || !terms[1].factors.empty()) return;
  if (terms[0].coefficient < 0 || terms[1].coefficient > 0) return;
  for (const Expr factor : terms[0].factors) {
    if (unknowns_[number_of(factor)].range.low == 0) assume(Polynomial(factor) - number(1));
  }
}

void Facts::rewind(size_t mark) {
  for (; facts_.size() > mark; facts_.pop_back()) {
    for (const Term& term : facts_.back().sum.terms()) {
      for (const Expr factor : term.factors) {
        std::vector<size_t>& mentions = unknowns_[number_of(factor)].facts;
        if (!mentions.empty() && mentions.back() == facts_.size() - 1) mentions.pop_back();
      }
    }
  }
}

Range Facts::range_of(const Polynomial& sum) const {
  Range total{0, 0};
  for (const Term& term : sum.terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const Expr factor : term.factors) product = product * unknowns_[number_of(factor)].range;
    total = total + product;
  }
  return total;
}

Expr Facts::newest_in(const Polynomial& sum) const {
  const auto rank = [&](Expr unknown) {
    return std::pair(unknowns_[number_of(unknown)].age, number_of(unknown));
  };
  Expr newest;
  for (const Term& term : sum.terms()) {
    for (const Expr factor : term.factors) {
      if (!newest.defined() || rank(factor) > rank(newest)) newest = factor;
    }
  }
  return newest;
}

std::vector<Polynomial> Facts::limits_of(const Polynomial& sum) const {
  std::vector<Polynomial> limits;
  const Expr newest = newest_in(sum);
  if (!newest.defined()) return limits;
  for (const size_t fact : unknowns_[number_of(newest)].facts) {
    Polynomial limit = sum + facts_[fact].sum + number(1);
    if (weight_of(newest, limit).terms().empty()) limits.push_back(std::move(limit));
  }
  return limits;
}

bool Facts::proves(const Polynomial& sum) {
  constexpr int most_steps = 200;
  return std::ranges::any_of(std::initializer_list<int>{0, 1}, [&](int detours) {
    steps_left_ = most_steps;
    return is_nonnegative(sum, detours);
  });
}

bool Facts::is_nonnegative(const Polynomial& sum, int detours) try {
  return range_of(sum).low >= 0 || refutes(number(-1) - sum, detours);
} catch (const Error&) {  // a coefficient overflows
  return false;
}

/// A detour is the use of a fact that brings a newer unknown in.
bool Facts::refutes(Polynomial claim, int detours) try {
  claim = tightened(std::move(claim));
  const Range range = range_of(claim);
  if (range.high < 0) return true;
  if (range.low >= 0 || --steps_left_ < 0) return false;

  const Expr newest = newest_in(claim);
  const Unknown& unknown = unknowns_[number_of(newest)];
  const Polynomial weight = weight_of(newest, claim);
  const bool grows = is_nonnegative(weight, detours);
  if (!grows && !is_nonnegative(number(0) - weight, detours)) return refutes_by_cases(claim, newest, detours);
  const int sign = grows ? 1 : -1;

  for (size_t i = unknown.facts.size(); i-- > 0 && steps_left_ > 0;) {
    const size_t place = unknown.facts[i];
    const int detours_left = facts_[place].newest == newest ? detours : detours - 1;
    if (detours_left < 0 || std::exchange(facts_[place].is_in_use, true)) continue;
    const bool is_refuted = refutes_by(claim, weight, facts_[place].sum, newest, sign, detours_left);
    facts_[place].is_in_use = false;
    if (is_refuted) return true;
  }
  if (refutes_by_cases(claim, newest, detours)) return true;
  const Wide end = grows ? unknown.range.high : -unknown.range.low;
  if (end >= largest_size) return false;
  const Polynomial within = number(static_cast<int64_t>(end)) - number(sign) * Polynomial(newest);
  return refutes_by(claim, weight, within, newest, sign, detours);
} catch (const Error&) {  // a coefficient overflows
  return false;
}

/// `unknown` has the `weight` in the claim, of this `sign`. The fact helps if it has the other sign there.
bool Facts::refutes_by(const Polynomial& claim, const Polynomial& weight, const Polynomial& fact,
                       Expr unknown, int sign, int detours) try {
  const Polynomial scale = number(-sign) * weight_of(unknown, fact);
  if (scale.terms().empty() || range_of(scale).low < 0) return false;
  // A scale that may be zero would lose the claim, so it is better divided out.
  const auto times = exact_quotient(number(sign) * weight, scale);
  if (times && range_of(*times).low >= 0) return refutes(claim + *times * fact, detours);
  return refutes(scale * claim + number(sign) * weight * fact, detours);
} catch (const Error&) {  // a coefficient overflows
  return false;
}

bool Facts::refutes_by_cases(const Polynomial& claim, Expr unknown, int detours) {
  std::vector<Inequalities> cases = std::exchange(unknowns_[number_of(unknown)].cases, {});
  const auto refutes_in = [&](const Inequalities& holding) {
    const size_t outside = mark();
    for (const Polynomial& fact : holding) assume(fact);
    const bool is_refuted = refutes(claim, detours);
    rewind(outside);
    return is_refuted;
  };
  const bool is_refuted = !cases.empty() && std::ranges::all_of(cases, refutes_in);
  unknowns_[number_of(unknown)].cases = std::move(cases);
  return is_refuted;
}

}  // namespace ingot
