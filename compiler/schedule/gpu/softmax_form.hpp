#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot::gpu {

/// What is left to say of a row stage once it is known to be a softmax.
struct SoftmaxForm {
  Expr input;  ///< a variable, for the element that is handed to the stage
  Expr logit;  ///< of that, and of the counters of the stage's domain
  bool zeroes_nan = false;
};

/// Works the stage out as a formula, so that it does not matter how an exporter spells it. Roundings to 16
/// bits after the logit are left out.
std::optional<SoftmaxForm> as_softmax(Lowering& lowering, const Stage& stage, ValueId input, ValueId result);

}  // namespace ingot::gpu
