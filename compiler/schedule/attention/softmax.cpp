#include "compiler/schedule/attention/softmax.hpp"

#include "compiler/ir/expr/expansions.hpp"

namespace ingot {

Expr formula_at(Lowering& lowering, const AttentionForm& form, Expr formula, const Exprs& point) {
  Rewriter load = replacing(
      Op::element, [&](Expr read) { return lowering.read({read->payload.integer, read->operands}); });
  return masking_choices()(load(substituting(axis_counters(form.domain), point)(formula)));
}

Exprs point_of(const AttentionForm& form, Expr head, Expr query, Expr key) {
  return concatenated(unflatten(head, form.heads()), {query, key});
}

Expr guarded_logit(const AttentionForm& form) {
  if (!form.mask) return form.logit;
  return select(form.logit < -minus_infinity() || !(form.mask->bias <= hiding_bias), form.logit,
                minus_infinity());
}

Expr weight_of(Expr logit, Expr base) { return exp_of_nonpositive(logit - base); }

Expr weighted_sum(const AttentionForm& form, Expr weight, Expr value, Expr total) {
  return fma(weight, form.mask ? select(eq(weight, 0), 0, value) : value, total);
}

Expr normalized(const AttentionForm& form, Expr sum, Expr factor) {
  // The factor is infinite or NaN where the row's weights are NaN.
  return select(form.zeroes_nan ? !(factor < -minus_infinity()) : eq(form.keys(), 0), 0, sum * factor);
}

Expr hides_any_score(Expr bias) {
  constexpr double lowest_bfloat16 = -3.38e38;  // a score as large is all but an overflow itself
  return bias <= lowest_bfloat16;
}

Expr weighs_nothing(Expr ceiling, Expr reach, Expr highest) {
  constexpr double least_exponent = -104;  // below which exp is 0 in float32
  constexpr double slack = 1.0 / 32;       // for the roundings on the way to a logit, even to 16 bits
  constexpr double far_from_overflow = -1e30;
  return eq(ceiling, minus_infinity()) || (hides_any_score(ceiling) && highest > far_from_overflow) ||
         ceiling * (1 - slack) + reach * (1 + slack) < highest + least_exponent;
}

Expr finite_magnitude(Expr x) { return select(abs(x) < -minus_infinity(), abs(x), 0); }

}  // namespace ingot
