// What a mask does to the logits of attention, worked out from their formula, however a model spells it.
#pragma once

#include <cstdint>
#include <functional>

#include "compiler/ir/expr/expr.hpp"

namespace ingot {

/// A bias this low is meant to hide its key. Whether it does depends on the scores, unless it is infinite.
inline constexpr double hiding_bias = -1000;

/// None of its formulas but the last reads the score.
struct Mask {
  /// The logit is at most bias + slope * |score|. The slope is the same for all queries and keys, and
  /// infinite where nothing is known of what is added to the bias.
  Expr bias;
  Expr slope;
  /// Where the mask leaves the logit alone, so that `clear_logit` gives it with less work.
  Expr is_clear = true;
  Expr clear_logit;
};

/// How a part of a logit that does not read the score behaves.
enum class Variation : uint8_t {
  none,        ///< It is the same for all queries and keys.
  pattern,     ///< It may be a mask.
  activation,  ///< It is another product's result, which is too costly to look through.
};

Mask mask_of(Expr logit, Expr score, const std::function<Variation(Expr)>& variation_of);

}  // namespace ingot
