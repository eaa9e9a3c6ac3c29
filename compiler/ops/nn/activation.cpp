#include "compiler/ops/nn/activation.hpp"

#include <numbers>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

/// Accurate near zero, and made of functions that vectorize.
Expr exp_minus_one(Expr x) { return tanh(x * 0.5) * (exp(x) + 1); }

/// ln(1 + x) for an x that is not negative. The quotient makes up for what adding 1 rounds away.
Expr log_one_plus(Expr x) {
  const Expr rounded = 1 + x;
  return select(eq(rounded, 1), x, log(rounded) * (x / (rounded - 1)));
}

}  // namespace

Value leaky_relu(Value x, float slope) {
  return map(x, [&](Expr value) { return select(value < 0, value * slope, value); });
}

Value thresholded_relu(Value x, float threshold) {
  return map(x, [&](Expr value) { return select(value > threshold, value, 0); });
}

Value elu(Value x, float alpha, float width) {
  return map(x, [&](Expr value) { return select(value < 0, alpha * exp_minus_one(value / width), value); });
}

Value hard_sigmoid(Value x, float slope, float offset) { return clamp(slope * x + offset, 0, 1); }

Value hard_swish(Value x) {
  return map(x, [](Expr value) { return value * clamp(value * (1.0 / 6) + 0.5, 0, 1); });
}

Value swish(Value x, float alpha) { return x * sigmoid(x * alpha); }

Value softplus(Value x) {
  return map(x, [](Expr value) { return max(value, 0) + log_one_plus(exp(-abs(value))); });
}

Value parametric_softplus(Value x, float alpha, float beta) { return alpha * softplus(beta * x); }

Value scaled_tanh(Value x, float alpha, float beta) { return alpha * tanh(beta * x); }

Value softsign(Value x) {
  return map(x, [](Expr value) { return value / (1 + abs(value)); });
}

Value exact_gelu(Value x) {
  return map(x, [](Expr value) { return 0.5 * value * (1 + erf(value * (1 / std::numbers::sqrt2))); });
}

Value tanh_gelu(Value x) {
  constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return map(x, [&](Expr value) {
    return 0.5 * value * (1 + tanh(root_two_over_pi * value * (1 + 0.044715 * value * value)));
  });
}

/// The largest element adds 1 to the sum, which would round the others away if they are small. So the maxima
/// are counted apart.
Value log_softmax(Value x, const std::vector<int64_t>& axes) {
  const Value shifted = x - reduce(Op::max, x, axes);
  const auto total = [&](Expr (*term)(Expr)) { return reduce(Op::add, map(shifted, term), axes); };
  const Value maxima = total([](Expr gap) { return cast(gap.dtype(), eq(gap, 0)); });
  const Value others = total([](Expr gap) { return select(eq(gap, 0), 0, exp(min(gap, 0))); });
  return shifted - map(others + (maxima - 1), log_one_plus);
}

Value hardmax(Value x, const std::vector<int64_t>& axes) {
  const Shape rows{element_count(part_of(x.shape(), 0, axes.front())),
                   element_count(permuted(x.shape(), axes)),
                   element_count(part_of(x.shape(), axes.back() + 1))};
  const Value winner = arg_extreme(Op::max, reshape(x, rows), 1, Tie::first);
  const Value marks = compute(x.builder(), rows, [&](const Exprs& i) {
    return cast(x.dtype(), eq(winner(i[0], 0, i[2]), cast(DType::int64, i[1])));
  });
  return reshape(marks, x.shape());
}

}  // namespace ingot
