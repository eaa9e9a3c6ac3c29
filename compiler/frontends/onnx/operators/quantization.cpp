#include "compiler/frontends/onnx/operators/quantization.hpp"

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/codes.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ops/quantized/block_formats.hpp"

namespace ingot {
namespace {

/// For these attributes, 0 means that none is given.
DType type_attr(const OnnxNode& node, std::string_view name, DType fallback) {
  return node.attr(name, 0) == 0 ? fallback : node.attr<DType>(name);
}

/// As the model knows it, before any decoding.
DType input_type(const GeneralNode& node, size_t position) {
  return node.tensor_datum(position).element_type();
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

/// Refuses a type that nothing is quantized to, and a zero point of another. Gives the zero point decoded.
Value zero_point_of(const GeneralNode& node, DType type) {
  if (!is_integer(type) && (!is_narrow(type) || type == DType::float8_e8m0fnu)) {
    refuse("a quantized type must be integers or narrow floats, not {}", name_of(type));
  }
  if (!node.has_input(2)) return values_of(as_type(type, scalar(node.graph(), DType::int32, 0)));
  if (input_type(node, 2) != type) {
    refuse("the zero point must be {}, not {}", name_of(type), name_of(input_type(node, 2)));
  }
  return node.input(2);
}

/// The type that a scale has arithmetic happen in, unless the node says otherwise.
DType precision_of_scale(const GeneralNode& node) {
  const DType type = input_type(node, 1);
  if (is_narrow_float(type)) return DType::float32;
  return is_float(type) ? type : DType::float64;
}

Parameters parameters_of(const GeneralNode& node, DType type) {
  const Value x = node.input(0);
  const Value scale = node.input(1);
  const Value zero_point = zero_point_of(node, type);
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

/// The codes for a real number of quantization steps. A float8 ignores a zero point of 0, and so keeps -0.
Datum as_narrow_float(DType type, Value steps, Value zero_point, primitive::Granularity granularity,
                      bool saturates) {
  if (zero_point.defined()) {
    steps = compute(steps.builder(), steps.shape(), [&](const Exprs& i) {
      const Expr zero = cast(steps.dtype(), parameter_at(zero_point, i, granularity));
      return select(bits_of(type) == 8 && eq(zero, 0), steps(i), steps(i) + zero);
    });
  }
  return as_type(type, steps, {saturates});
}

/// Integers that are saturated in a plain type already.
Datum as_integer_type(DType type, Value integers) {
  if (!is_narrow(type)) return Datum::of(integers);
  const int lowest = lowest_integer(type);
  return as_type(type, clamp(integers, lowest, lowest + (1 << bits_of(type)) - 1));
}

Data quantize_linear(GeneralNode& node) {
  node.decode_inputs();
  const bool saturates = node.flag("saturate", true);
  const DType type = node.attr("output_dtype", 0) != 0 ? node.element_type("output_dtype")
                     : node.has_input(2)               ? input_type(node, 2)
                                                       : DType::uint8;
  const auto [scale, zero_point, granularity] = parameters_of(node, type);
  const DType precision = type_attr(node, "precision", precision_of_scale(node));
  const auto rounded = [&](Value x) { return as_real(cast(precision, x)); };
  const Value x = rounded(node.input(0));
  const Value step = rounded(scale);
  if (!is_half(precision) && !is_narrow_float(type)) {
    return {as_integer_type(type, quantize(x, step, zero_point, granularity))};
  }

  const Value steps = rounded(compute(
      node.graph(), x.shape(), [&](const Exprs& i) { return x(i) / parameter_at(step, i, granularity); }));
  if (is_narrow_float(type)) {
    return {as_narrow_float(type, steps, node.has_input(2) ? zero_point : Value(), granularity, saturates)};
  }
  return {as_integer_type(type,
                          quantize(steps, scalar(node.graph(), DType::float32, 1), zero_point, granularity))};
}

Data dequantize_linear(GeneralNode& node) {
  node.decode_inputs();
  const auto [scale, zero_point, granularity] = parameters_of(node, input_type(node, 0));
  float_input(node, 1);
  const DType dtype = type_attr(node, "output_dtype", precision_of_scale(node));
  return {Datum::of(dequantize(node.input(0), scale, zero_point, granularity, dtype))};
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

Value linear_matmul_of_integers(const OnnxNode& node) {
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

/// Any of its three tensors may be of 8-bit floats, and then the product is of real values.
Data linear_matmul(GeneralNode& node) {
  node.decode_inputs();
  const DType type = input_type(node, node.has_input(7) ? 7 : 0);
  if (!is_narrow_float(input_type(node, 0)) && !is_narrow_float(input_type(node, 3)) &&
      !is_narrow_float(type)) {
    return {as_integer_type(type, linear_matmul_of_integers(node))};
  }
  const auto zero_point = [&](size_t position, Value x, Per per) {
    if (!node.has_input(position)) return scalar(node.graph(), x.dtype(), 0);
    return fitted(node.input(position), x, per, fmt::format("the zero point (input {})", position));
  };
  const auto reals = [&](size_t position, Per per) {
    const Value x = node.input(position);
    return (cast(DType::float32, x) - cast(DType::float32, zero_point(position + 2, x, per))) *
           scale_input(node, position + 1, x, per);
  };
  const Value product = matmul(reals(0, Per::row), reals(3, Per::column));
  const Value steps = product / scale_input(node, 6, product);
  const Value zero = zero_point(7, node.input(0), Per::tensor);
  return {is_narrow_float(type) ? as_narrow_float(type, steps, zero, {}, true)
                                : as_integer_type(type, code_of(steps, zero))};
}

constexpr auto operators = std::to_array<Operator>({
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear},
    {"DequantizePacked", dequantize_blocks},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, Halves::keep},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", linear_conv},
    {"QLinearMatMul", linear_matmul},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.QuantizeLinear", quantize_linear},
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

Value dequantized_table(const OnnxNode& node) {
  node.ignore<int64_t>("bits");  // the type says how many
  const Value data = node.input(0);
  const Value scales = float_input(node, 2);
  const int64_t axis = data.axis(node.attr("quantize_axis", 1));
  const int64_t given = node.attr("block_size", 128);
  if (given < 0) refuse("block_size is {}", given);
  const int64_t block_size = given != 0 ? given : largest_size;
  const Shape blocks = with_entry(data.shape(), axis, ceil_div(data.dim(axis), block_size));
  broadcastable(expect_rank(scales, data.rank(), "the scales"), blocks, "the scales");
  return dequantize(data, is_single(scales) ? reshape(scales, {}) : broadcast_to(scales, blocks),
                    scalar(node.graph(), data.dtype(), 0), {axis, block_size}, scales.dtype());
}

OperatorFamily quantization_operators() { return {"Quantization", operators}; }

}  // namespace ingot
