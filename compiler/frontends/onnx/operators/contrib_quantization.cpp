// The operators that ONNX Runtime's quantizers write.
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/quantization.hpp"
#include "compiler/ops/core/indexing.hpp"
#include "compiler/ops/nn/activation.hpp"
#include "compiler/ops/nn/pooling.hpp"
#include "compiler/ops/quantized/bitsandbytes.hpp"
#include "compiler/ops/quantized/blockwise.hpp"

namespace ingot {
namespace {

/// Of the input at `position`, which its scale and zero point follow.
Value real_input(const OnnxNode& node, size_t position) {
  return real_input(node, position + 1, position + 2, node.input(position));
}

/// `y` quantized by the scale at `position` and the zero point after it.
Value requantized(Value y, const OnnxNode& node, size_t position) {
  return quantize(y, scale_input(node, position, y), result_zero_point(node, position + 1));
}

// Unlike QuantizeLinear, these two add the zero point before they round, which decides where a tie goes.

Value add(OnnxNode& node) {
  const Value total = real_input(node, 0) + real_input(node, 3);
  const Value scale = scale_input(node, 6, total);
  const Value zero_point = result_zero_point(node, 7);
  return quantize(total + cast(DType::float32, zero_point) * scale, scale,
                  scalar(node.graph(), zero_point.dtype(), 0));
}

Value multiply(OnnxNode& node) {
  const Quantized a = quantized_input(node, 1, 2, node.input(0));
  const Quantized b = quantized_input(node, 4, 5, node.input(3));
  const auto centred = [](Codes x) {
    return cast(DType::float32, x.integers) - cast(DType::float32, x.zero_point);
  };
  const Value product = centred(a.codes) * centred(b.codes);
  const Value ratio = a.scale * b.scale / scale_input(node, 6, product);
  const Value zero_point = result_zero_point(node, 7);
  return code_of(product * ratio + cast(DType::float32, zero_point),
                 scalar(node.graph(), zero_point.dtype(), 0));
}

Value logistic(OnnxNode& node) { return requantized(sigmoid(real_input(node, 0)), node, 3); }

Value leaky_relu(OnnxNode& node) {
  return requantized(leaky_relu(real_input(node, 0), node.attr("alpha", 0.01F)), node, 3);
}

Value choose(OnnxNode& node) {
  return requantized(where(node.input(0), real_input(node, 1), real_input(node, 4)), node, 7);
}

Value join_along(OnnxNode& node) {
  Values parts;
  for (size_t position = 2; node.has_input(position); position += 3) {
    parts.push_back(real_input(node, position));
  }
  return requantized(concat(parts, node.attr<int64_t>("axis")), node, 0);
}

Value normalize_exponentials(OnnxNode& node) {
  const Value x = real_input(node, 0);
  const int64_t axis = node.attr("axis", -1);
  const Value y = softmax(x, node.attr<int64_t>("opset") < 13 ? axes_from(x, axis) : Ints{axis});
  // ONNX Runtime gives a probability of 1 a whole number of steps: 254 for the float32 nearest to 1/255.
  const Value steps = elementwise(Op::floor, {1 / scale_input(node, 3, y)});
  return code_of(y * steps, result_zero_point(node, 4));
}

Value average_pool(OnnxNode& node) {
  const Divisor divisor = node.flag("count_include_pad") ? Divisor::window : Divisor::image;
  const Value y = with_channels_first(real_input(node, 0), node.flag("channels_last"),
                                      [&](Value x) { return average_pool(x, pooling_attrs(node), divisor); });
  return requantized(y, node, 3);
}

Value global_average_pool(OnnxNode& node) {
  const Value y = with_channels_first(real_input(node, 0), node.flag("channels_last"),
                                      [](Value x) { return mean(x, axes_from(x, 2)); });
  return requantized(y, node, 3);
}

Value gemm(OnnxNode& node) {
  const auto operand = [&](size_t position, std::string_view option, Per per) {
    const Value x = expect_rank(node.input(position), 2, "an operand");
    return quantized_input(node, position + 1, position + 2,
                           transposes(node, option) ? swap_axes(x, 0, 1) : x, per);
  };
  const Quantized a = operand(0, "transA", Per::tensor);
  const Quantized b = operand(3, "transB", Per::column);
  Value sums = centred_matmul(a.codes, b.codes);
  if (node.has_input(6)) sums = sums + broadcastable(node.input(6), sums.shape(), "C");
  const Value scale = node.attr("alpha", 1.0F) * a.scale * b.scale;
  if (!node.has_input(7)) return cast(DType::float32, sums) * scale;
  const Value ratio = scale / scale_input(node, 7, sums);
  return code_of(cast(DType::float32, sums) * ratio, result_zero_point(node, 8));
}

Value matmul_integer_to_float(OnnxNode& node) {
  const Value y = quantized_matmul(quantized_input(node, 2, 4, node.input(0), Per::row),
                                   quantized_input(node, 3, 5, node.input(1), Per::column));
  return plus_bias(y, node, 6, -1);
}

Value dynamic_quantize_matmul(OnnxNode& node) {
  const Value y = quantized_matmul(quantize_dynamically(as_real(node.input(0))),
                                   quantized_input(node, 2, 3, node.input(1), Per::column));
  return plus_bias(y, node, 4, -1);
}

int bits_attr(const OnnxNode& node) {
  const int64_t bits = node.attr("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) refuse("bits is {}, but must be 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

/// An input of `shape`, which may also come flat, as a matrix with the same first axis.
Value matrix_input(const OnnxNode& node, size_t position, const Shape& shape, const std::string& what) {
  const Value x = node.input(position);
  const Shape matrix{shape[0], element_count(part_of(shape, 1))};
  require_shape(x, x.rank() == 1 ? Shape{element_count(shape)} : x.rank() == 2 ? matrix : shape, what);
  return reshape(x, matrix);
}

/// MatMulNBits' weights, as [columns, depth].
BlockwiseTensor blocks_of(const OnnxNode& node) {
  const Expr depth = count_attr(node, "K");
  const Expr columns = count_attr(node, "N");
  const int64_t block_size = count_attr(node, "block_size");
  const int bits = bits_attr(node);
  if (block_size % 8 != 0) refuse("block_size is {}, but must be a multiple of 8", block_size);
  if (node.attr("weight_prepacked", 0) != 0) refuse("weights that are packed for a GPU are not supported");
  const Expr blocks = ceil_div(depth, block_size);
  expect_type(node.input(1), DType::uint8, "B");
  BlockwiseTensor weights{{columns, depth}, 1, block_size, bits};
  weights.codes = matrix_input(node, 1, {columns, blocks, block_size / 8 * bits}, "B");
  weights.scales = matrix_input(node, 2, {columns, blocks}, "the scales");
  expect_type(weights.scales, float_input(node, 0).dtype(), "the scales");
  if (node.has_input(3)) {
    const bool is_sub_byte = node.input(3).dtype() == DType::uint8;
    if (!is_sub_byte) expect_type(node.input(3), weights.scales.dtype(), "zero points that are not packed");
    weights.zeros = matrix_input(node, 3, {columns, is_sub_byte ? ceil_div(blocks * bits, 8) : blocks},
                                 "the zero points");
  }
  return weights;
}

Value matmul_n_bits(OnnxNode& node) {
  constexpr int64_t int8_level = 4;
  const BlockwiseTensor weights = blocks_of(node);
  const Value groups = node.has_input(4) ? expect_rank(integer_input(node, 4), 1, "g_idx") : Value();
  const bool allows_int8 = attr_between(node, "accuracy_level", 0, int8_level) == int8_level;
  Value y = blockwise_matmul(as_real(node.input(0)), weights, groups, allows_int8);
  if (node.has_input(5)) y = y + as_real(require_shape(node.input(5), {weights.shape[0]}, "the bias"));
  return cast(node.input(0).dtype(), y);
}

Value matmul_bnb4(OnnxNode& node) {
  node.ignore<int64_t>("training_mode");  // concerns only gradients
  const Value a = float_input(node, 0);
  const int64_t kind = node.attr<int64_t>("quant_type");
  if (kind != 0 && kind != 1) refuse("quant_type is {}, but must be 0 (FP4) or 1 (NF4)", kind);
  const Value weights =
      dequantized(Bnb4Matrix{count_attr(node, "N"), count_attr(node, "K"), count_attr(node, "block_size"),
                             static_cast<Bnb4Levels>(kind), flattened(node.input(1)),
                             flattened(expect_type(node.input(2), a.dtype(), "absmax"))});
  return cast(a.dtype(), matmul(as_real(a), node.flag("transB", true) ? weights : swap_axes(weights, 0, 1)));
}

/// Data of a narrow type has been decoded, to int8 or to bfloat16.
Value gather_block_quantized(OnnxNode& node) {
  const Value data = node.input(0);
  if (is_float(data.dtype()))
    return gather(dequantized_table(node), node.input(1), node.attr("gather_axis", 0));
  if (data.dtype() != DType::int8) expect_type(data, DType::uint8, "the data");
  const int bits = bits_attr(node);
  BlockwiseTensor table{data.shape(), data.axis(node.attr("quantize_axis", 1)),
                        count_attr(node, "block_size", 128), data.dtype() == DType::uint8 ? bits : 8, data};
  table.shape.back() = table.shape.back() * (8 / table.bits);
  Shape blocks = with_entry(table.shape, table.axis, ceil_div(table.shape[table.axis], table.block_size));
  table.scales = require_shape(float_input(node, 2), blocks, "the scales");
  if (node.has_input(3)) {
    expect_type(node.input(3), data.dtype(), "the zero points");
    blocks.back() = ceil_div(blocks.back(), 8 / table.bits);
    table.zeros = require_shape(node.input(3), blocks, "the zero points");
  }
  return blockwise_gather(table, node.input(1), node.attr("gather_axis", 0));
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.GatherBlockQuantized", on_decoded<gather_block_quantized>},
    {"com.microsoft.MatMulBnb4", matmul_bnb4, Halves::keep},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.MatMulNBits", matmul_n_bits, Halves::keep},
    {"com.microsoft.QGemm", gemm},
    {"com.microsoft.QLinearAdd", add},
    {"com.microsoft.QLinearAveragePool", average_pool},
    {"com.microsoft.QLinearConcat", join_along},
    {"com.microsoft.QLinearGlobalAveragePool", global_average_pool},
    {"com.microsoft.QLinearLeakyRelu", leaky_relu},
    {"com.microsoft.QLinearMul", multiply},
    {"com.microsoft.QLinearSigmoid", logistic},
    {"com.microsoft.QLinearSoftmax", normalize_exponentials},
    {"com.microsoft.QLinearWhere", choose},
});

}  // namespace

OperatorFamily contrib_quantization_operators() { return {"ONNX Runtime's quantized operators", operators}; }

}  // namespace ingot
