// The arithmetic of an online softmax, for every device. A row keeps its highest logit so far, and weighs the
// values by exp(logit - highest). When the highest rises, what has been summed shrinks. The division by the
// total of the weights comes last, so no row of scores ever exists whole.
#pragma once

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

inline Expr minus_infinity() { return identity_of(Op::max, DType::float32); }

/// One of the form's formulas at a point of its domain, with loads for its elements.
Expr formula_at(Lowering& lowering, const AttentionForm& form, Expr formula, const Exprs& point);
/// For a head that is numbered through all of their axes.
Exprs point_of(const AttentionForm& form, Expr head, Expr query, Expr key);

/// The form's logit, in which a hidden key's NaN or infinity counts for nothing.
Expr guarded_logit(const AttentionForm& form);

/// A NaN is left out. It reaches the result through its weight.
inline Expr raised(Expr highest, Expr logit) { return select(logit > highest, logit, highest); }
/// What to measure logits against. Keys that are all hidden so far must weigh nothing, not NaN.
inline Expr base_of(Expr highest) { return select(eq(highest, minus_infinity()), 0, highest); }
/// Of an earlier highest logit, this is the factor by which the sums shrink.
Expr weight_of(Expr logit, Expr base);
/// `total` + `weight` * `value`. Under a mask, what weighs nothing adds nothing, even if it is not finite.
Expr weighted_sum(const AttentionForm& form, Expr weight, Expr value, Expr total);
/// A row's result, from a sum of its values and the reciprocal of its total.
Expr normalized(const AttentionForm& form, Expr sum, Expr factor);

/// Whether a bias is so low that no finite score makes up for it.
Expr hides_any_score(Expr bias);
/// Whether a key whose bias is at most `ceiling`, and whose score adds at most `reach`, is certain to weigh 0
/// in a row with this `highest` logit.
Expr weighs_nothing(Expr ceiling, Expr reach, Expr highest);
/// |x|, or 0 if that is not finite: such a key decides nothing while it is hidden.
Expr finite_magnitude(Expr x);

}  // namespace ingot
