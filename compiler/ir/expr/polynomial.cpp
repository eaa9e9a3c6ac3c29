#include "compiler/ir/expr/polynomial.hpp"

#include <algorithm>
#include <cstdlib>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

bool factor_before(Expr a, Expr b) { return a->hash < b->hash; }

bool term_before(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, factor_before);
}

void refuse_overflow(bool overflowed) {
  if (overflowed) refuse("a size overflows 64 bits");
}

Term term_of(Expr product) {
  Term term{1, product.is(Op::mul) ? product->operands : Exprs{product}};
  if (const auto coefficient = term.factors.back().as_integer()) {
    term.coefficient = *coefficient;
    term.factors.pop_back();
  }
  return term;
}

Expr expr_of(const Term& term) {
  Exprs factors = term.factors;
  if (term.coefficient != 1 || factors.empty()) factors.emplace_back(term.coefficient);
  return factors.size() == 1 ? factors[0] : intern({.op = Op::mul, .operands = std::move(factors)});
}

}  // namespace

Polynomial::Polynomial(Expr index) {
  if (index.is(Op::add)) {
    for (const Expr product : index->operands) add(term_of(product));
  } else {
    add(term_of(index));
  }
}

Polynomial::Polynomial(Term term) { add(std::move(term)); }

void Polynomial::add(Term term) {
  const auto place = std::ranges::lower_bound(terms_, term, term_before);
  if (place != terms_.end() && place->factors == term.factors) {
    refuse_overflow(__builtin_add_overflow(place->coefficient, term.coefficient, &place->coefficient));
    if (place->coefficient == 0) terms_.erase(place);
  } else if (term.coefficient != 0) {
    terms_.insert(place, std::move(term));
  }
}

Expr Polynomial::to_expr() const {
  if (terms_.empty()) return 0;
  if (terms_.size() == 1) return expr_of(terms_[0]);
  Exprs products;
  for (const Term& term : terms_) products.push_back(expr_of(term));
  return intern({.op = Op::add, .operands = std::move(products)});
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  for (const Term& term : b.terms_) a.add(term);
  return a;
}

Polynomial operator-(Polynomial a, const Polynomial& b) { return std::move(a) + b * Polynomial(Term{-1}); }

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) {
      Term product;
      refuse_overflow(__builtin_mul_overflow(left.coefficient, right.coefficient, &product.coefficient));
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors), factor_before);
      result.add(std::move(product));
    }
  }
  return result;
}

std::optional<Affine> affine_in(Expr index, Expr variable) {
  if (!depends_on(index, variable)) return Affine{index, 0};
  if (index->lanes > 1) return std::nullopt;
  const Polynomial sum(index);
  Polynomial base;
  Polynomial stride;
  for (Term term : sum.terms()) {
    const size_t power = std::erase(term.factors, variable);
    const auto varies = [&](Expr factor) { return depends_on(factor, variable); };
    if (power > 1 || std::ranges::any_of(term.factors, varies)) return std::nullopt;
    Polynomial& part = power == 0 ? base : stride;
    part = std::move(part) + Polynomial(std::move(term));
  }
  return Affine{base.to_expr(), stride.to_expr()};
}

}  // namespace ingot
