#include "compiler/onnx/operators/quantization.hpp"

#include <array>

#include "compiler/onnx/operator.hpp"
#include "compiler/onnx/operators/convolution.hpp"
#include "compiler/onnx/operators/layer.hpp"
#include "compiler/ops/elementwise.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/linear.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/ops/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// For these attributes, 0 means that none is given.
DType type_attr(const OnnxNode& node, std::string_view name, DType fallback) {
  return node.attr(name, 0) == 0 ? fallback : node.attr<DType>(name);
}

/// The scale or zero point at `position` for each element of the first input: per tensor, per axis or per
/// block.
Value parameter_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(0);
  const Value parameter = node.input(position);
  if (node.attr("block_size", 0) == 0 || element_count(parameter.shape()) == 1) {
    if (parameter.rank() > 1 && element_count(parameter.shape()) != 1) {
      refuse("input {} has rank {}, but there is no block_size", position, parameter.rank());
    }
    return spread_over(x, parameter, x.rank() == 1 ? 0 : node.attr("axis", 1));
  }
  const int64_t block = count_attr(node, "block_size");
  const int64_t axis = x.axis(node.attr("axis", 1));
  Shape blocks = x.shape();
  blocks[axis] = ceil_div(blocks[axis], block);
  require_shape(parameter, blocks, "a scale or zero point");
  return compute(node.graph(), x.shape(), [&](Exprs i) {
    i[axis] = i[axis] / block;
    return parameter(i);
  });
}

/// The sum is exact, and the zero point is added after rounding.
Value quantized(Value steps, Value zero_point) {
  return map({steps, integers(zero_point, "a quantized type")}, [&](const Exprs& x) {
    return saturated(zero_point.dtype(), round(x[0]) + cast(steps.dtype(), x[1]));
  });
}

Value quantize_linear(OnnxNode& node) {
  const DType dtype =
      type_attr(node, "output_dtype", node.has_input(2) ? node.input(2).dtype() : DType::uint8);
  const Value zero_point = node.has_input(2) ? parameter_input(node, 2) : scalar(node.graph(), dtype, 0);
  if (zero_point.dtype() != dtype) {
    refuse("output_dtype is {}, but the zero point is {}", name_of(dtype), name_of(zero_point.dtype()));
  }
  const Value scale = parameter_input(node, 1);
  const DType precision =
      type_attr(node, "precision", is_float(scale.dtype()) ? scale.dtype() : DType::float64);
  const auto rounded = [&](Value x) { return as_real(cast(precision, x)); };
  return quantized(rounded(rounded(node.input(0)) / rounded(scale)), zero_point);
}

Value dequantize_linear(OnnxNode& node) {
  Value steps = cast(DType::int32, integers(node.input(0), "the input"));
  if (node.has_input(2)) {
    steps = steps - cast(DType::int32, integers(parameter_input(node, 2), "the zero point"));
  }
  const Value scale = as_real(parameter_input(node, 1));
  return cast(type_attr(node, "output_dtype", node.input(1).dtype()), cast(scale.dtype(), steps) * scale);
}

Values dynamic_quantize_linear(OnnxNode& node) {
  const Quantized result = quantize_dynamically(as_real(node.input(0)));
  return {result.integers, result.scale, result.zero_point};
}

Value conv_integer(OnnxNode& node) {
  return convolve(node, centred_input(node, 0, 2, 1), centred_input(node, 1, 3, 0));
}

Value matmul_integer(OnnxNode& node) {
  return matmul(centred_input(node, 0, 2, -2), centred_input(node, 1, 3, -1));
}

Value scale_input(const OnnxNode& node, size_t position) {
  return cast(DType::float32, as_real(node.input(position)));
}

Value quantized_conv(OnnxNode& node) {
  const Value sums =
      plus_bias(convolve(node, centred_input(node, 0, 2, 1), centred_input(node, 3, 5, 0)), node, 8, 1);
  const Value ratio = single(scale_input(node, 1), "x_scale") * spread_over(sums, scale_input(node, 4), 1) /
                      spread_over(sums, scale_input(node, 6), 1);
  return quantize_steps(cast(DType::float32, sums) * ratio, node, 7, node.input(0).dtype());
}

Value quantized_matmul(OnnxNode& node) {
  const Value sums = matmul(centred_input(node, 0, 2, -2), centred_input(node, 3, 5, -1));
  const Value ratio = spread_over(sums, scale_input(node, 1), -2) *
                      spread_over(sums, scale_input(node, 4), -1) / single(scale_input(node, 6), "y_scale");
  return quantize_steps(cast(DType::float32, sums) * ratio, node, 7, node.input(0).dtype());
}

constexpr auto operators = std::to_array<Operator>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, Halves::keep},
    {"DequantizePacked", dequantize_packed},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, Halves::keep},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", quantized_conv},
    {"QLinearMatMul", quantized_matmul},
    {"QuantizeLinear", quantize_linear, Halves::keep},
    {"com.microsoft.DequantizeLinear", dequantize_linear, Halves::keep},
    {"com.microsoft.QuantizeLinear", quantize_linear, Halves::keep},
});

}  // namespace

Value spread_over(Value x, Value parameter, int64_t axis) {
  if (element_count(parameter.shape()) == 1) return reshape(parameter, {});
  if (parameter.rank() == 1) {
    Shape shape(x.rank() - x.axis(axis), 1);
    shape[0] = parameter.dim(0);
    parameter = reshape(parameter, shape);
  }
  return broadcastable(parameter, x.shape(), "a scale or zero point");
}

Value centred_input(const OnnxNode& node, size_t position, size_t zero_position, int64_t axis) {
  const Value x = cast(DType::int32, integers(node.input(position), "a quantized tensor"));
  if (!node.has_input(zero_position)) return x;
  return x - cast(DType::int32, spread_over(x, integers(node.input(zero_position), "a zero point"), axis));
}

Value quantize_steps(Value steps, const OnnxNode& node, size_t position, DType fallback) {
  return quantized(steps, node.has_input(position) ? single(node.input(position), "the output's zero point")
                                                   : scalar(node.graph(), fallback, 0));
}

Quantized quantize_dynamically(Value x) {
  const auto extreme = [&](Op op) {
    return elementwise(op, {reshape(reduce(op, x, axes_from(x, 0)), {}), 0});
  };
  const Value low = extreme(Op::min);
  const Value range = extreme(Op::max) - low;
  const Value scale = where(eq(range, 0), 1, range / UINT8_MAX);
  const Value zero_point = map(-low / scale, [](Expr steps) { return saturated(DType::uint8, steps); });
  return {quantized(x / scale, zero_point), scale, zero_point};
}

OperatorFamily quantization_operators() { return {"Quantization", operators}; }

}  // namespace ingot
