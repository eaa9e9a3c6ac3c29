#include "compiler/frontends/onnx/operators/quantization.hpp"

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ops/quantized/block_formats.hpp"

namespace ingot {
namespace {

/// For these attributes, 0 means that none is given.
DType type_attr(const OnnxNode& node, std::string_view name, DType fallback) {
  return node.attr(name, 0) == 0 ? fallback : node.attr<DType>(name);
}

bool is_single(Value parameter) { return element_count(parameter.shape()) == 1; }

void expect_same_shape(Value scale, Value zero_point) {
  if (!is_single(scale) || !is_single(zero_point)) require_shape(zero_point, scale.shape(), "the zero point");
}

/// Of QuantizeLinear or DequantizeLinear.
struct Parameters {
  Value scale;
  Value zero_point;
  primitive::Granularity granularity;
};

Parameters parameters_of(const OnnxNode& node, DType dtype) {
  const Value x = node.input(0);
  const Value scale = node.input(1);
  const Value zero_point = node.has_input(2) ? node.input(2) : scalar(node.graph(), dtype, 0);
  expect_type(integers(zero_point, "a quantized type"), dtype, "the zero point");
  if (node.has_input(2)) expect_same_shape(scale, zero_point);

  const int64_t given_axis = node.attr("axis", 1);
  if (const auto block_size = find_count(node, "block_size")) {
    const primitive::Granularity blocked{x.axis(given_axis), *block_size};
    const Shape blocks =
        with_entry(x.shape(), blocked.axis, ceil_div(x.dim(blocked.axis), blocked.block_size));
    require_shape(scale, blocks, fmt::format("the scale for blocks of {}", blocked.block_size));
    if (!is_single(scale)) return {scale, zero_point, blocked};
  }
  if (is_single(scale)) return {reshape(scale, {}), reshape(zero_point, {})};
  if (scale.rank() > 1)
    refuse("the scale has shape [{}], but there is no block_size", to_text(scale.shape()));
  const int64_t axis = x.rank() == 1 ? 0 : x.axis(given_axis);
  node.graph().require(eq(scale.dim(0), x.dim(axis)), "there are {} scales, but axis {} has size {}",
                       {scale.dim(0), axis, x.dim(axis)});
  return {scale, zero_point, {axis}};
}

Value quantize_linear(OnnxNode& node) {
  node.ignore<int64_t>("saturate");  // concerns only 8-bit floats, which are refused as types
  const DType dtype =
      type_attr(node, "output_dtype", node.has_input(2) ? node.input(2).dtype() : DType::uint8);
  const auto [scale, zero_point, granularity] = parameters_of(node, dtype);
  const DType precision =
      type_attr(node, "precision", is_float(scale.dtype()) ? scale.dtype() : DType::float64);
  const auto rounded = [&](Value x) { return as_real(cast(precision, x)); };
  if (!is_half(precision)) return quantize(rounded(node.input(0)), rounded(scale), zero_point, granularity);

  const Value x = rounded(node.input(0));
  const Value step = rounded(scale);
  const Value steps = compute(node.graph(), x.shape(),
                              [&](const Exprs& i) { return x(i) / parameter_at(step, i, granularity); });
  return quantize(rounded(steps), scalar(node.graph(), DType::float32, 1), zero_point, granularity);
}

Value dequantize_linear(OnnxNode& node) {
  const Value x = integers(node.input(0), "the input");
  const auto [scale, zero_point, granularity] = parameters_of(node, x.dtype());
  return dequantize(x, scale, zero_point, granularity,
                    type_attr(node, "output_dtype", float_input(node, 1).dtype()));
}

Value dequantize_blocks(OnnxNode& node) {
  return decode_blocks(node.input(0), node.attr<std::string>("format"), node.attr<Ints>("shape"),
                       node.attr("output_dtype", DType::float32));
}

Values dynamic_quantize_linear(OnnxNode& node) {
  const Quantized result = quantize_dynamically(as_real(node.input(0)));
  return {result.codes.integers, result.scale, result.codes.zero_point};
}

Value convolve_codes(const OnnxNode& node, Codes x, Codes weights) {
  return centred_conv(x, weights, convolution_window(node, x.integers, weights.integers),
                      count_attr(node, "group", 1));
}

Value conv_integer(OnnxNode& node) {
  return convolve_codes(node, codes_input(node, 2, node.input(0)),
                        codes_input(node, 3, node.input(1), Per::filter));
}

Value matmul_integer(OnnxNode& node) {
  return centred_matmul(codes_input(node, 2, node.input(0), Per::row),
                        codes_input(node, 3, node.input(1), Per::column));
}

Value linear_conv(OnnxNode& node) {
  const Quantized x = quantized_input(node, 1, 2, node.input(0));
  const Quantized weights = quantized_input(node, 4, 5, node.input(3), Per::filter);
  const Value sums = plus_bias(convolve_codes(node, x.codes, weights.codes), node, 8, 1);
  const Value ratio = x.scale * weights.scale / scale_input(node, 6, sums);
  const Value factors = ratio.rank() == 0 ? ratio : along_axis(reshape(ratio, {ratio.dim(0)}), sums, 1);
  return code_of(cast(DType::float32, sums) * factors, result_zero_point(node, 7));
}

Value linear_matmul(OnnxNode& node) {
  const Quantized a = quantized_input(node, 1, 2, node.input(0), Per::row);
  const Quantized b = quantized_input(node, 4, 5, node.input(3), Per::column);
  const Value sums = centred_matmul(a.codes, b.codes);
  const Value ratio = a.scale * b.scale / scale_input(node, 6, sums);
  return code_of(cast(DType::float32, sums) * ratio, result_zero_point(node, 7));
}

/// `parameter`, shaped to broadcast against `x`.
Value fitted(Value parameter, Value x, Per per, const std::string& what) {
  if (per == Per::tensor || x.rank() < 2 || is_single(parameter)) return single(parameter, what);
  const int64_t axis = per == Per::filter ? 0 : x.axis(per == Per::row ? -2 : -1);
  if (per == Per::filter || parameter.rank() == 1) {
    return along_axis(require_shape(parameter, {x.dim(axis)}, what), x, axis);
  }
  return broadcastable(parameter, with_entry(x.shape(), x.axis(per == Per::row ? -1 : -2), 1), what);
}

constexpr auto operators = std::to_array<Operator>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, Halves::keep},
    {"DequantizePacked", dequantize_blocks},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, Halves::keep},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", linear_conv},
    {"QLinearMatMul", linear_matmul},
    {"QuantizeLinear", quantize_linear, Halves::keep},
    {"com.microsoft.DequantizeLinear", dequantize_linear, Halves::keep},
    {"com.microsoft.QuantizeLinear", quantize_linear, Halves::keep},
});

}  // namespace

Value scale_input(const OnnxNode& node, size_t position, Value x, Per per) {
  const Value scale = cast(DType::float32, float_input(node, position));
  return fitted(scale, x, per, fmt::format("the scale (input {})", position));
}

Codes codes_input(const OnnxNode& node, size_t position, Value x, Per per) {
  integers(x, "a quantized tensor");
  if (!node.has_input(position)) return {x, scalar(node.graph(), x.dtype(), 0)};
  const std::string what = fmt::format("the zero point (input {})", position);
  expect_type(node.input(position), x.dtype(), what);
  return {x, fitted(node.input(position), x, per, what)};
}

Quantized quantized_input(const OnnxNode& node, size_t scale, size_t zero_point, Value x, Per per) {
  return {codes_input(node, zero_point, x, per), scale_input(node, scale, x, per)};
}

Value real_input(const OnnxNode& node, size_t scale, size_t zero_point, Value x) {
  const Quantized input = quantized_input(node, scale, zero_point, x);
  return dequantize(x, input.scale, input.codes.zero_point);
}

Value result_zero_point(const OnnxNode& node, size_t position) {
  if (!node.has_input(position)) return scalar(node.graph(), node.input(0).dtype(), 0);
  const std::string what = fmt::format("the zero point (input {})", position);
  return single(integers(node.input(position), what), what);
}

OperatorFamily quantization_operators() { return {"Quantization", operators}; }

}  // namespace ingot
