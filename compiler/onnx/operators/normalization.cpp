#include "compiler/onnx/operators/normalization.hpp"

#include <array>

#include "compiler/onnx/operator.hpp"
#include "compiler/onnx/operators/layer.hpp"
#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/ops/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr float usual_epsilon = 1e-5F;

/// The input at `position` in the type of `x`, checked to broadcast to the shape of `x`.
Value parameter_for(Value x, const OnnxNode& node, size_t position) {
  const Value parameter = node.input(position);
  if (parameter.rank() > x.rank())
    refuse("input {} has rank {}, but what it applies to has rank {}", position, parameter.rank(), x.rank());
  for (int64_t axis = -parameter.rank(); axis < 0; ++axis) {
    const Expr size = parameter.dim(axis);
    node.graph().require(eq(size, x.dim(axis)) || eq(size, 1), "the size {} does not broadcast to {}",
                         {size, x.dim(axis)});
  }
  return cast(x.dtype(), as_real(parameter));
}

Values batch_normalization(OnnxNode& node) {
  const Value given = node.input(0);
  const Value x = as_real(given.rank() == 1 ? unsqueeze(given, {1}) : given);
  const bool is_per_channel = node.opset() >= 9 || node.flag("spatial", true);
  const auto parameter = [&](size_t position) {
    const Value value = cast(x.dtype(), as_real(node.input(position)));
    return is_per_channel ? along_axis(value, x, 1) : with_shape(value, part_of(x.shape(), 1), "a parameter");
  };
  const auto like_input = [&](size_t position, Value value) {
    return cast(node.input(position).dtype(), reshape(value, node.input(position).shape()));
  };
  const float epsilon = node.attr("epsilon", usual_epsilon);
  const bool is_training = node.opset() >= 14 ? node.flag("training_mode") : node.has_output(1);
  if (!is_training) {
    const Value scale = parameter(1) / sqrt(parameter(4) + epsilon);
    return {like_input(0, x * scale + (parameter(2) - parameter(3) * scale))};
  }

  Ints axes = is_per_channel ? axes_from(x, 2) : Ints{};
  axes.push_back(0);
  const Value average = mean(x, axes);
  const Value centred = x - average;
  const Value variance = mean(centred * centred, axes);
  const float momentum = node.attr("momentum", 0.9F);
  const auto running = [&](size_t position, Value current) {
    return like_input(position, parameter(position) * momentum + current * (1 - momentum));
  };
  return {like_input(0, centred * (parameter(1) / sqrt(variance + epsilon)) + parameter(2)),
          running(3, average), running(4, variance), like_input(3, average), like_input(4, variance)};
}

Values layer_normalization(OnnxNode& node) {
  const Value x = node.input(0);
  const Normalized normal =
      standardize(as_real(x), axes_from(x, node.attr("axis", -1)), node.attr("epsilon", usual_epsilon));
  const DType stash = node.attr("stash_type", DType::float32);
  return {cast(x.dtype(), scale_and_shift(normal.value, node, 1)), cast(stash, normal.mean),
          cast(stash, normal.inverse_deviation)};
}

// Those that keep halves have inputs or outputs of several float types.
constexpr auto operators = std::to_array<Operator>({
    {"BatchNormalization", batch_normalization, Halves::keep},
    {"LayerNormalization", layer_normalization, Halves::keep},
});

}  // namespace

Normalized standardize(Value x, const Ints& axes, float epsilon) {
  const Value average = mean(x, axes);
  const Normalized scaled = divide_by_rms(x - average, axes, epsilon);
  return {scaled.value, average, scaled.inverse_deviation};
}

Normalized divide_by_rms(Value x, const Ints& axes, float epsilon) {
  const Value inverse = 1 / sqrt(mean(x * x, axes) + epsilon);
  return {x * inverse, {}, inverse};
}

Value scale_and_shift(Value x, const OnnxNode& node, size_t position) {
  const Value scaled = x * parameter_for(x, node, position);
  return node.has_input(position + 1) ? scaled + parameter_for(x, node, position + 1) : scaled;
}

OperatorFamily normalization_operators() { return {"Normalization", operators}; }

}  // namespace ingot
