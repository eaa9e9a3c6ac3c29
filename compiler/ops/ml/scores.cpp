#include "compiler/ops/ml/scores.hpp"

#include <limits>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A score that is as good as zero stays so, and takes no share.
Value softmax_zero(Value scores) {
  const auto counts = [](Expr score) { return abs(score) > 1e-7F; };
  const Value powers = map({scores, reduce(Op::max, scores, {-1})}, [&](const Exprs& v) {
    return select(counts(v[0]), exp(v[0] - v[1]), v[0] * exp(-v[1]));
  });
  const Value shares = map({scores, powers}, [&](const Exprs& v) { return select(counts(v[0]), v[1], 0); });
  return powers / reduce(Op::add, shares, {-1});
}

/// By Winitzki's approximation of the inverse error function, as in ONNX's reference and ONNX Runtime.
Expr probit(Expr probability) {
  constexpr float a = 0.147F;
  const Expr x = 2 * probability - 1;
  const Expr logarithm = log((1 - x) * (1 + x));
  const Expr middle = 2 / (3.14159F * a) + 0.5F * logarithm;
  const Expr magnitude = sqrt(sqrt(middle * middle - (1 / a) * logarithm) - middle);
  return 1.41421356F * select(x < 0, -magnitude, magnitude);  // NOLINT(modernize-use-std-numbers)
}

}  // namespace

Value transformed(Value scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::none: break;
    case PostTransform::softmax: return softmax(scores, {-1});
    case PostTransform::logistic: return sigmoid(scores);
    case PostTransform::softmax_zero: return softmax_zero(scores);
    case PostTransform::probit: return map(scores, probit);
  }
  return scores;
}

Value best_columns(Value scores) {
  // arg_extreme prefers any NaN, so those that must lose are made the least of numbers.
  const auto contenders = [&](const Exprs& i) {
    return select(eq(i[1], 0) || eq(scores(i), scores(i)), scores(i), -infinity);
  };
  const Value ranked =
      is_float(scores.dtype()) ? compute(scores.builder(), scores.shape(), contenders) : scores;
  return squeeze(arg_extreme(Op::max, ranked, 1, Tie::first), {1});
}

Value labels_at(Value labels, Value classes) {
  return compute(classes.builder(), classes.shape(), [&](const Exprs& i) {
    if (classes.dtype() == DType::boolean) return select(classes(i), labels(1), labels(0));
    // A GPU's spare threads come here too, with a class that means nothing.
    return labels(clamp(cast(DType::index, classes(i)), 0, labels.dim(0) - 1));
  });
}

Value both_classes(Value first, Value second) {
  return compute(first.builder(), {first.dim(0), 2},
                 [&](const Exprs& i) { return select(eq(i[1], 0), first(i[0], 0), second(i[0], 0)); });
}

}  // namespace ingot
