#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/einsum.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Value matrix_product(OnnxNode& node) { return matmul(node.input(0), node.input(1)); }

Value einstein_sum(OnnxNode& node) { return einsum(node.attr<std::string>("equation"), node.inputs()); }

Value gemm(OnnxNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (node.opset() < 29) expect_rank(a, 2, "the left factor");
  expect_rank(b, 2, "the right factor");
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
  const Value tokens = node.input(0);
  const Value groups = integer_input(node, 2);
  expect_rank(tokens, 2, "the input");
  expect_rank(node.input(1), 3, "the weights");
  expect_type(node.input(1), tokens.dtype(), "the weights");
  const Value weights = transposes(node, "transB") ? swap_axes(node.input(1), 1, 2) : node.input(1);
  require_shape(groups, {tokens.dim(0), groups.dim(1)}, "the group indices");
  const Expr depth =
      node.graph().require_equal(tokens.dim(1), weights.dim(1), "the inner sizes of a matrix product");
  if (node.has_input(3)) {
    expect_type(node.input(3), tokens.dtype(), "the bias");
    require_shape(node.input(3), {weights.dim(0), weights.dim(2)}, "the bias");
  }
  return compute(node.graph(), {groups.dim(0), groups.dim(1), weights.dim(2)}, [&](const Exprs& i) {
    const Expr group = cast(DType::index, groups(i[0], i[1]));
    const Expr is_valid = group >= 0 && group < weights.dim(0);
    Expr y = sum(depth, [&](Expr k) { return tokens(i[0], k) * weights(group, k, i[2]); });
    if (node.has_input(3)) y = y + node.input(3)(group, i[2]);
    return check(is_valid, when(is_valid, y, 0), "a group index is out of range");
  });
}

/// One step of Gaussian elimination on the n by n matrix `a`: moves the largest entry of column `k` to the
/// diagonal, and clears what lies below it. Gives the step's factor of the determinant.
Expr eliminate_column(Code& code, const Result& a, Expr k) {
  const Expr n = a.shape[0];
  const auto for_each_after_k = [&](const Code::LoopBody& body) {
    code.loop("i", n - k - 1, [&](Expr i) { body(k + 1 + i); });
  };
  const Expr best = code.let("best", k);
  for_each_after_k(
      [&](Expr row) { code.assign(best, select(abs(a(row, k)) <= abs(a(best, k)), best, row)); });
  code.loop("column", n, [&](Expr column) {
    const Expr held = code.let("held", a(k, column));
    code.store(a(k, column), a(best, column));
    code.store(a(best, column), held);
  });
  const Expr pivot = code.let("pivot", a(k, k));
  for_each_after_k([&](Expr row) {
    const Expr ratio = code.let("ratio", select(eq(pivot, 0), 0, a(row, k) / pivot));
    for_each_after_k([&](Expr column) { code.store(a(row, column), a(row, column) - ratio * a(k, column)); });
  });
  return select(eq(best, k), pivot, -pivot);
}

Value determinant(OnnxNode& node) {
  const Value x = float_input(node, 0);
  const Expr n = node.graph().require_equal(x.dim(-2), x.dim(-1), "the rows and columns of a square matrix");
  const Shape batch = part_of(x.shape(), 0, x.rank() - 2);
  return routine(node.graph(), {{x.dtype(), batch}}, [&](Code& code, const Results& out) {
    const Exprs matrix = unflatten(code.tasks(element_count(batch)), batch);
    const Result a{code.buffer("matrix", DType::float64, n * n, Scope::scratch), {n, n}};
    code.loops("i", a.shape,
               [&](const Exprs& i) { code.store(a(i), cast(DType::float64, x(concatenated(matrix, i)))); });
    const Expr product = code.let("product", 1.0);
    code.loop("k", n, [&](Expr k) { code.assign(product, product * eliminate_column(code, a, k)); });
    code.store(out[0](matrix), cast(x.dtype(), product));
  })[0];
}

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
