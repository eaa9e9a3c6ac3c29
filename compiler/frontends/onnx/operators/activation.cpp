#include "compiler/frontends/onnx/operators/activation.hpp"

#include <array>
#include <numbers>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/arg_extreme.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/random.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

/// Accurate near zero, and made of functions that vectorize.
Expr exp_minus_one(Expr x) { return tanh(x * 0.5) * (exp(x) + 1); }

/// ln(1 + x) for an x that is not negative. The quotient makes up for what adding 1 rounds away.
Expr log_one_plus(Expr x) {
  const Expr rounded = 1 + x;
  return select(eq(rounded, 1), x, log(rounded) * (x / (rounded - 1)));
}

/// ln(1 + e^x), without overflow.
Expr softplus_of(Expr x) { return max(x, 0) + log_one_plus(exp(-abs(x))); }

Value relu(OnnxNode& node) { return max(node.input(0), 0); }

Value leaky_relu(OnnxNode& node) {
  return map(float_input(node, 0), [&](Expr x) { return select(x < 0, x * node.attr("alpha", 0.01F), x); });
}

Value parametric_relu(OnnxNode& node) {
  const Value x = node.input(0);
  expect_type(node.input(1), x.dtype(), "the slope");
  const Value y = map({x, node.input(1)}, [](const Exprs& v) { return select(v[0] < 0, v[0] * v[1], v[0]); });
  require_shape(y, x.shape(), "the input broadcast with the slope");
  return y;
}

Value thresholded_relu(OnnxNode& node) {
  return map(float_input(node, 0), [&](Expr x) { return select(x > node.attr("alpha", 1.0F), x, 0); });
}

Value elu(OnnxNode& node) {
  const float alpha = node.attr("alpha", 1.0F);
  return map(float_input(node, 0), [&](Expr x) { return select(x < 0, alpha * exp_minus_one(x), x); });
}

Value selu(OnnxNode& node) {
  const float alpha = node.attr("alpha", 1.67326319F);
  const float gamma = node.attr("gamma", 1.05070102F);
  return map(float_input(node, 0),
             [&](Expr x) { return gamma * select(x < 0, alpha * exp_minus_one(x), x); });
}

Value celu(OnnxNode& node) {
  const float alpha = node.attr("alpha", 1.0F);
  return map(float_input(node, 0),
             [&](Expr x) { return select(x < 0, alpha * exp_minus_one(x / alpha), x); });
}

Value logistic(OnnxNode& node) { return sigmoid(float_input(node, 0)); }

Value hard_sigmoid(OnnxNode& node) {
  const Value x = float_input(node, 0);
  return clamp(node.attr("alpha", 0.2F) * x + node.attr("beta", 0.5F), 0, 1);
}

Value hard_swish(OnnxNode& node) {
  return map(float_input(node, 0), [](Expr x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); });
}

Value swish(OnnxNode& node) {
  const Value x = float_input(node, 0);
  return x * sigmoid(x * node.attr("alpha", 1.0F));
}

Value gelu(OnnxNode& node) {
  const Value x = float_input(node, 0);
  return choice_index(node, "approximate", {"none", "tanh"}) == 0 ? exact_gelu(x) : tanh_gelu(x);
}

template <Value (*gate)(OnnxNode&)>
Value gated(OnnxNode& node) {
  require_shape(node.input(1), node.input(0).shape(), "the gated input");
  return gate(node) * node.input(1);
}

Value softplus(OnnxNode& node) { return map(float_input(node, 0), softplus_of); }

Value softsign(OnnxNode& node) {
  return map(float_input(node, 0), [](Expr x) { return x / (1 + abs(x)); });
}

Value mish(OnnxNode& node) {
  return map(float_input(node, 0), [](Expr x) { return x * tanh(softplus_of(x)); });
}

Value shrink(OnnxNode& node) {
  const float bias = node.attr("bias", 0.0F);
  const float lambda = node.attr("lambd", 0.5F);
  return map(node.input(0), [&](Expr given) {
    const Expr x = is_float(given.dtype()) ? given : cast(DType::float64, given);
    return cast(given.dtype(), select(x < -lambda, x + bias, select(x > lambda, x - bias, 0)));
  });
}

/// Before opset 13, the softmaxes run over all the axes from `axis` on.
Ints softmax_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  return node.opset() < 13 ? axes_from(x, x.axis(node.attr("axis", 1))) : Ints{x.axis(node.attr("axis", -1))};
}

Value plain_softmax(OnnxNode& node) { return softmax(float_input(node, 0), softmax_axes(node)); }

Value plain_log_softmax(OnnxNode& node) { return log_softmax(float_input(node, 0), softmax_axes(node)); }

Value hardmax(OnnxNode& node) {
  const Value x = float_input(node, 0);
  const Ints axes = softmax_axes(node);
  const Shape rows{element_count(part_of(x.shape(), 0, axes.front())),
                   element_count(permuted(x.shape(), axes)),
                   element_count(part_of(x.shape(), axes.back() + 1))};
  const Value winner = arg_extreme(Op::max, reshape(x, rows), 1, Tie::first);
  const Value marks = compute(node.graph(), rows, [&](const Exprs& i) {
    return cast(x.dtype(), eq(winner(i[0], 0, i[2]), cast(DType::int64, i[1])));
  });
  return reshape(marks, x.shape());
}

Values dropout(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = node.input(0);
  if (!node.has_input(2) || graph.known_element(scalar_input(node, 2).id(), 0) == Expr(false)) {
    // Nothing is dropped outside training.
    node.ignore<float>("ratio");
    node.ignore<int64_t>("seed");
    node.ignore_input(1);
    const DType mask_type = node.opset() < 10 ? x.dtype() : DType::boolean;
    return {x, compute(graph, x.shape(), [&](const Exprs&) { return cast(mask_type, 1); })};
  }
  const DType dtype = is_half(float_input(node, 0).dtype()) ? DType::float32 : x.dtype();
  const Value given = node.has_input(1) ? cast(dtype, scalar_input(node, 1)) : scalar(graph, dtype, 0.5);
  const Value ratio = map(where(scalar_input(node, 2), given, 0), [](Expr share) {
    return check(share >= 0 && share < 1, share, "the ratio must be at least 0 and less than 1");
  });
  const Value kept = random_uniform(graph, {dtype, x.shape()}, node.find_attr<int64_t>("seed")) >= ratio;
  return {cast(x.dtype(), cast(dtype, x) * cast(dtype, kept) * (1 / (1 - ratio))), kept};
}

constexpr auto operators = std::to_array<Operator>({
    {"Celu", celu},
    {"Dropout", dropout, Halves::keep},
    {"Elu", elu},
    {"GeGLU", gated<gelu>},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", hard_swish},
    {"Hardmax", hardmax},
    {"LeakyRelu", leaky_relu},
    {"LogSoftmax", plain_log_softmax},
    {"Mish", mish},
    {"PRelu", parametric_relu},
    {"Relu", relu},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", logistic},
    {"Softmax", plain_softmax},
    {"Softplus", softplus},
    {"Softsign", softsign},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu},
});

}  // namespace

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
  const Value others = total([](Expr gap) { return select(eq(gap, 0), 0, exp(gap)); });
  return shifted - map(others + (maxima - 1), log_one_plus);
}

OperatorFamily activation_operators() { return {"Activations", operators}; }

}  // namespace ingot
