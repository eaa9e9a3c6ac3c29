#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/determinant.hpp"
#include "compiler/ops/core/matrices.hpp"

namespace ingot {
namespace {

Value matrix_product(OnnxNode& node) { return matmul(node.input(0), node.input(1)); }

Value einstein_sum(OnnxNode& node) { return einsum(node.attr<std::string>("equation"), node.inputs()); }

Value gemm(OnnxNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (node.opset() < 29) expect_rank(a, 2, "the left factor");
  expect_rank(b, 2, "the right factor");
  if (node.opset() < 7) node.ignore<int64_t>("broadcast");  // the bias's shape tells
  const Value product = matmul(transposes(node, "transA") && a.rank() > 1 ? swap_axes(a, -2, -1) : a,
                               transposes(node, "transB") ? swap_axes(b, 0, 1) : b);
  const float alpha = node.attr("alpha", 1.0F);
  const float beta = node.attr("beta", 1.0F);
  const bool needs_fractions = !is_float(product.dtype()) && (alpha != 1 || beta != 1);
  const DType dtype = needs_fractions ? DType::float64 : product.dtype();
  Value y = cast(dtype, product) * alpha;
  if (beta == 0) {
    node.ignore_input(2);
  } else if (node.has_input(2)) {
    expect_type(node.input(2), product.dtype(), "the bias");
    y = y + cast(dtype, node.input(2)) * beta;
    require_shape(y, product.shape(), "the product broadcast with the bias");
  }
  return cast(product.dtype(), y);
}

Value grouped_matmul(OnnxNode& node) {
  const Value weights = expect_rank(node.input(1), 3, "the weights");
  return grouped_matmul(node.input(0), transposes(node, "transB") ? swap_axes(weights, 1, 2) : weights,
                        integer_input(node, 2), node.find_input(3));
}

Value determinant(OnnxNode& node) { return determinant(float_input(node, 0)); }

constexpr auto operators = std::to_array<Operator>({
    {"Det", determinant},
    {"Einsum", einstein_sum},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"MatMul", matrix_product},
});

}  // namespace

OperatorFamily matrix_operators() { return {"Matrices", operators}; }

}  // namespace ingot
