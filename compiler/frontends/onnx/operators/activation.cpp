#include "compiler/ops/nn/activation.hpp"

#include <utility>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/codes.hpp"
#include "compiler/ops/core/random.hpp"

namespace ingot {
namespace {

Value relu(OnnxNode& node) { return max(node.input(0), 0); }

Value leaky_relu(OnnxNode& node) { return leaky_relu(float_input(node, 0), node.attr("alpha", 0.01F)); }

Value parametric_relu(OnnxNode& node) {
  const Value x = node.input(0);
  Value slope = expect_type(node.input(1), x.dtype(), "the slope");
  // Before opset 7, a vector has a slope for each channel.
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 2 && eq(slope.dim(0), x.dim(1)) != false) {
    slope = reshape(slope, with_entry(Shape(x.rank() - 1, 1), 0, slope.dim(0)));
  }
  const Value y = map({x, slope}, [](const Exprs& v) { return select(v[0] < 0, v[0] * v[1], v[0]); });
  return require_shape(y, x.shape(), "the input broadcast with the slope");
}

Value thresholded_relu(OnnxNode& node) {
  return thresholded_relu(float_input(node, 0), node.attr("alpha", 1.0F));
}

Value elu(OnnxNode& node) { return elu(float_input(node, 0), node.attr("alpha", 1.0F)); }

Value selu(OnnxNode& node) {
  const auto [alpha, gamma] =
      node.opset() < 6 ? std::pair(1.6732F, 1.0507F) : std::pair(1.67326319F, 1.05070102F);
  return node.attr("gamma", gamma) * elu(float_input(node, 0), node.attr("alpha", alpha));
}

Value celu(OnnxNode& node) {
  const float alpha = node.attr("alpha", 1.0F);
  return elu(float_input(node, 0), alpha, alpha);
}

Value logistic(OnnxNode& node) { return sigmoid(float_input(node, 0)); }

Value hard_sigmoid(OnnxNode& node) {
  return hard_sigmoid(float_input(node, 0), node.attr("alpha", 0.2F), node.attr("beta", 0.5F));
}

template <Value (*activation)(Value)>
Value plain(OnnxNode& node) {
  return activation(float_input(node, 0));
}

Value swish(OnnxNode& node) { return swish(float_input(node, 0), node.attr("alpha", 1.0F)); }

Value gelu(OnnxNode& node) {
  const Value x = float_input(node, 0);
  return choice_index(node, "approximate", {"none", "tanh"}) == 0 ? exact_gelu(x) : tanh_gelu(x);
}

template <Value (*gate)(OnnxNode&)>
Value gated(OnnxNode& node) {
  require_shape(node.input(1), node.input(0).shape(), "the gated input");
  return gate(node) * node.input(1);
}

Value mish(Value x) { return x * tanh(softplus(x)); }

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

template <Value (*function)(Value, const Ints&)>
Value over_axes(OnnxNode& node) {
  return function(float_input(node, 0), softmax_axes(node));
}

/// Whether a Dropout is in training. Undefined if it never is.
Value training_mode(const OnnxNode& node) {
  if (node.opset() < 7 && node.attr("is_test", 1) == 0) return scalar(node.graph(), DType::boolean, true);
  if (!node.has_input(2)) return {};
  const Value mode = scalar_input(node, 2);
  return node.graph().known_element(mode.id(), 0) == Expr(false) ? Value() : mode;
}

Values dropout(OnnxNode& node) {
  Builder& graph = node.graph();
  const Value x = node.input(0);
  const Value is_training = training_mode(node);
  const DType mask_type = node.opset() < 10 ? x.dtype() : DType::boolean;
  if (!is_training.defined()) {
    // Nothing is dropped outside training.
    node.ignore<float>("ratio");
    node.ignore<int64_t>("seed");
    node.ignore_input(1);
    return {x, compute(graph, x.shape(), [&](const Exprs&) { return cast(mask_type, 1); })};
  }
  const DType dtype = is_half(float_input(node, 0).dtype()) ? DType::float32 : x.dtype();
  const float fixed = node.opset() < 12 ? node.attr("ratio", 0.5F) : 0.5F;
  const Value given = node.has_input(1) ? cast(dtype, scalar_input(node, 1)) : scalar(graph, dtype, fixed);
  const Value ratio = map(where(is_training, given, 0), [](Expr share) {
    return check(share >= 0 && share < 1, share, "the ratio must be at least 0 and less than 1");
  });
  const Value kept = random_uniform(graph, {dtype, x.shape()}, node.find_attr<int64_t>("seed")) >= ratio;
  return {cast(x.dtype(), cast(dtype, x) * cast(dtype, kept) * (1 / (1 - ratio))), cast(mask_type, kept)};
}

Data dropout_of_any_float(GeneralNode& node) {
  node.decode_inputs();
  const Values results = dropout(node);
  return {as_type(node.datum(0).element_type(), results[0], {.saturates = false}), Datum::of(results[1])};
}

constexpr auto operators = std::to_array<Operator>({
    {"Celu", celu},
    {"Dropout", dropout_of_any_float},
    {"Elu", elu},
    {"GeGLU", gated<gelu>},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", plain<hard_swish>},
    {"Hardmax", over_axes<hardmax>},
    {"LeakyRelu", leaky_relu},
    {"LogSoftmax", over_axes<log_softmax>},
    {"Mish", plain<mish>},
    {"PRelu", parametric_relu},
    {"Relu", relu},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", logistic},
    {"Softmax", over_axes<softmax>},
    {"Softplus", plain<softplus>},
    {"Softsign", plain<softsign>},
    {"SwiGLU", gated<swish>},
    {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu},
});

}  // namespace

OperatorFamily activation_operators() { return {"Activations", operators}; }

}  // namespace ingot
