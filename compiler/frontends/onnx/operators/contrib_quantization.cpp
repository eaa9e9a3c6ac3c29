// The operators that ONNX Runtime's quantizers write.
#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/blocked_weights.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/frontends/onnx/operators/pooling.hpp"
#include "compiler/frontends/onnx/operators/quantization.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/support/error.hpp"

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

Value add(OnnxNode& node) { return requantized(real_input(node, 0) + real_input(node, 3), node, 6); }

Value multiply(OnnxNode& node) { return requantized(real_input(node, 0) * real_input(node, 3), node, 6); }

Value logistic(OnnxNode& node) { return requantized(sigmoid(real_input(node, 0)), node, 3); }

Value leaky_relu(OnnxNode& node) {
  const Value x = real_input(node, 0);
  return requantized(where(x < 0, x * node.attr("alpha", 0.01F), x), node, 3);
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
  return requantized(softmax(x, node.attr<int64_t>("opset") < 13 ? axes_from(x, axis) : Ints{axis}), node, 3);
}

Value average_pool(OnnxNode& node) {
  const Value y = with_channels_first(real_input(node, 0), node.flag("channels_last"),
                                      [&](Value x) { return window_averages(node, x, Overhang::counted); });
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

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized, Halves::keep},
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
