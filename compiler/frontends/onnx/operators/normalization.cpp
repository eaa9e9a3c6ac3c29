#include "compiler/ops/nn/normalization.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {
namespace {

constexpr float usual_epsilon = 1e-5F;

/// Where no attribute tells, the outputs do: only training has more than one.
bool is_training(const OnnxNode& node) {
  if (node.opset() >= 14) return node.flag("training_mode");
  const auto is_test = node.opset() < 7 ? node.find_attr<int64_t>("is_test") : std::nullopt;
  return is_test ? *is_test == 0 : node.has_output(1);
}

Values batch_normalization(OnnxNode& node) {
  const Value given = node.input(0);
  const Value x = as_real(given.rank() == 1 ? unsqueeze(given, {1}) : given);
  const bool is_per_channel = node.opset() >= 9 || node.flag("spatial", true);
  const auto parameter = [&](size_t position) {
    const Value value = cast(x.dtype(), as_real(node.input(position)));
    return is_per_channel || value.rank() == 1 ? along_axis(value, x, 1)
                                               : require_shape(value, part_of(x.shape(), 1), "a parameter");
  };
  const auto like_input = [&](size_t position, Value value) {
    return cast(node.input(position).dtype(), reshape(value, node.input(position).shape()));
  };
  const float epsilon = node.attr("epsilon", usual_epsilon);
  if (!is_training(node)) {
    node.ignore<float>("momentum");
    return {like_input(0, batch_norm(x, parameter(1), parameter(2), parameter(3), parameter(4), epsilon))};
  }

  Ints axes = is_per_channel ? axes_from(x, 2) : Ints{};
  axes.push_back(0);
  const auto [average, centred, variance] = moments(x, axes);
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

/// ONNX Runtime's name for RMSNormalization, with a second output.
Values simplified_layer_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Normalized normal =
      divide_by_rms(x, axes_from(x, node.attr("axis", -1)), node.attr("epsilon", usual_epsilon));
  return {cast(node.input(1).dtype(), normal.value * parameter_for(x, node, 1)),
          cast(node.attr("stash_type", DType::float32), normal.inverse_deviation)};
}

Value rms_normalization(OnnxNode& node) { return simplified_layer_normalization(node)[0]; }

Value instance_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Value normal = standardize(x, axes_from(x, 2), node.attr("epsilon", usual_epsilon)).value;
  return normal * along_axis(node.input(1), x, 1) + along_axis(node.input(2), x, 1);
}

Value group_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const int64_t groups = count_attr(node, "num_groups");
  node.ignore<DType>("stash_type");  // the statistics are float32 or wider
  const Value normal = standardize_groups(x, groups, node.attr("epsilon", usual_epsilon));
  const auto per_channel = [&](Value parameter) {
    if (node.opset() >= 21) return along_axis(parameter, x, 1);
    require_shape(parameter, {groups}, "a parameter");
    const Value repeated = compute(node.graph(), {x.dim(1)},
                                   [&](const Exprs& i) { return parameter(i[0] / (x.dim(1) / groups)); });
    return along_axis(repeated, x, 1);
  };
  return normal * per_channel(node.input(1)) + per_channel(node.input(2));
}

Value lp_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const Ints axes{node.attr("axis", -1)};
  const int64_t p = node.attr("p", 2);
  if (p != 1 && p != 2) refuse("p is {}, but must be 1 or 2", p);
  const Value norm = p == 1 ? reduce(Op::add, abs(x), axes) : sqrt(reduce(Op::add, x * x, axes));
  return where(eq(norm, 0), 0, x / norm);
}

Value mean_variance_normalization(OnnxNode& node) {
  const Value x = as_real(node.input(0));
  const bool is_experimental = node.opset() < 9;
  Ints axes =
      node.attr("axes", is_experimental && node.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3});
  if (is_experimental) std::erase_if(axes, [&](int64_t axis) { return axis >= x.rank(); });
  if (axes.empty()) axes = first_integers(x.rank());
  const Moments statistics = moments(x, axes);
  if (is_experimental && !node.flag("normalize_variance", true)) return statistics.centred;
  return statistics.centred * (1 / (sqrt(statistics.variance) + node.attr("epsilon", 1e-9F)));
}

Value local_response_normalization(OnnxNode& node) {
  return local_response_norm(as_real(node.input(0)), count_attr(node, "size"), node.attr("bias", 1.0F),
                             node.attr("alpha", 1e-4F), node.attr("beta", 0.75F));
}

// Those that keep halves have inputs or outputs of several float types.
constexpr auto operators = std::to_array<Operator>({
    {"BatchNormalization", batch_normalization, Halves::keep},
    {"GroupNormalization", group_normalization},
    {"InstanceNormalization", instance_normalization},
    {"LRN", local_response_normalization},
    {"LayerNormalization", layer_normalization, Halves::keep},
    {"LpNormalization", lp_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization, Halves::keep},
    {"SimplifiedLayerNormalization", simplified_layer_normalization, Halves::keep},
});

}  // namespace

OperatorFamily normalization_operators() { return {"Normalisation", operators}; }

}  // namespace ingot
