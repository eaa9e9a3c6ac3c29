// A divisor that may be zero is treated as positive: it is the size of an empty tensor then, and nothing
// reads the result.
#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/ir/expr/simplify.hpp"

namespace ingot {
namespace {

std::optional<Term> exact_quotient(Term term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Expr factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term;
}

/// Takes out the multiples of the divisor that are plain to see.
Division long_division(const Polynomial& numerator, const Polynomial& divisor) {
  const Term& lead = divisor.terms().front();
  Polynomial quotient;
  for (const Term& term : numerator.terms()) {
    if (term.factors.empty() && lead.factors.empty()) {
      quotient = quotient + Polynomial(Term{floor_div(term.coefficient, lead.coefficient)});
    } else if (const auto part = exact_quotient(term, lead)) {
      quotient = quotient + Polynomial(*part);
    }
  }
  return {quotient, numerator - quotient * divisor};
}

bool is_below(Expr value, Expr limit) {
  if (provably_le(0, value) && provably_le(value, limit - 1)) return true;
  // x / n < limit, when x < limit * n.
  const auto is_moderate = [](Expr size) { return size->bounds.low >= 0 && size->bounds.low < (1 << 30); };
  return value.is(Op::div) && is_moderate(value[1]) && is_moderate(limit) &&
         is_below(value[0], limit * value[1]);
}

Division unsimplified(Expr numerator, Expr divisor) {
  return {Polynomial(intern({.op = Op::div, .operands = {numerator, divisor}})),
          Polynomial(intern({.op = Op::mod, .operands = {numerator, divisor}}))};
}

/// (g * u + v) / (g * d) == u / d, when 0 <= v < g.
std::optional<Division> cancel_common_factor(const Polynomial& numerator, const Polynomial& divisor) {
  int64_t content = 0;
  for (const Term& term : divisor.terms()) content = std::gcd(content, term.coefficient);
  for (const Term& term : numerator.terms()) {
    const Term common{std::gcd(content, term.coefficient)};
    if (common.coefficient == 1 || term.factors.empty()) continue;
    const Division split = long_division(numerator, Polynomial(common));
    if (!is_below(split.remainder.to_expr(), common.coefficient)) continue;
    const Division inner = divide_indices(split.quotient.to_expr(),
                                          long_division(divisor, Polynomial(common)).quotient.to_expr());
    return Division{inner.quotient, inner.remainder * Polynomial(common) + split.remainder};
  }
  return std::nullopt;
}

/// Divides what long division left.
Division divide_rest(const Polynomial& rest, Expr divisor) {
  const Expr numerator = rest.to_expr();
  if (is_below(numerator, divisor)) return {{}, rest};
  if (const auto n = divisor.as_integer()) {
    const auto [low, high] = numerator->bounds;
    if (low > INT64_MIN && high < INT64_MAX && floor_div(low, *n) == floor_div(high, *n)) {
      return {Polynomial(Term{floor_div(low, *n)}), rest - Polynomial(Term{floor_div(low, *n) * *n})};
    }
  }
  if (auto cancelled = cancel_common_factor(rest, Polynomial(divisor))) return *cancelled;

  Division result = unsimplified(numerator, divisor);
  // (x / a + c) / b == (x + c * a) / (a * b)
  const Term& lead = rest.terms().front();
  const Polynomial others = rest - Polynomial(lead);
  if (lead.coefficient == 1 && lead.factors.size() == 1 && others.to_expr().is(Op::constant)) {
    const Expr inner = lead.factors[0];
    if (inner.is(Op::div) && inner[1]->bounds.low >= 0 && inner[1]->bounds.low < (1 << 30)) {
      result.quotient = divide_indices(inner[0] + others.to_expr() * inner[1], inner[1] * divisor).quotient;
    }
  }
  return result;
}

/// The terms with a division that a kernel has to carry out, and then those with any, as of one size by
/// another.
std::pair<size_t, size_t> count_divisions(const Polynomial& sum) {
  const auto terms_with = [&](bool needs_counter) -> size_t {
    return std::ranges::count_if(sum.terms(), [&](const Term& term) {
      return std::ranges::any_of(term.factors, [&](Expr factor) {
        return (factor.is(Op::div) || factor.is(Op::mod)) &&
               (!needs_counter || factor->contains(Op::counter));
      });
    });
  };
  return {terms_with(true), terms_with(false)};
}

/// Writes one x % n as x - (x / n) * n, if the division then cancels.
std::optional<Polynomial> recombine_one(const Polynomial& sum) {
  const auto divisions = count_divisions(sum);
  if (divisions.second < 2) return std::nullopt;
  for (const Term& term : sum.terms()) {
    for (const Expr factor : term.factors) {
      if (!factor.is(Op::mod)) continue;
      const Polynomial expanded =
          Polynomial(factor[0]) - divide_indices(factor[0], factor[1]).quotient * Polynomial(factor[1]);
      Polynomial candidate =
          sum - Polynomial(term) + Polynomial(*exact_quotient(term, {1, {factor}})) * expanded;
      if (count_divisions(candidate) < divisions) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace

Division divide_indices(Expr numerator, Expr divisor) {
  if (divisor == 0) return {};
  if (divisor->bounds.low < 0 && Polynomial(divisor).terms().front().coefficient < 0) {
    return unsimplified(numerator, divisor);
  }
  const Polynomial by(divisor);
  Division whole = long_division(Polynomial(numerator), by);
  if (whole.remainder.terms().empty()) return whole;
  if (by.terms().size() > 1 || divisor->bounds.low < 0) {
    // Long division by a sum can make things worse, so it counts only when it finishes the job.
    if (is_below(whole.remainder.to_expr(), divisor)) return whole;
    if (is_below(numerator, divisor)) return {{}, Polynomial(numerator)};
    return unsimplified(numerator, divisor);
  }
  const Division rest = divide_rest(whole.remainder, divisor);
  return {whole.quotient + rest.quotient, rest.remainder};
}

Polynomial recombined(Polynomial sum) {
  while (auto simpler = recombine_one(sum)) sum = std::move(*simpler);
  return sum;
}

}  // namespace ingot
