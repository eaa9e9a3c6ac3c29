#include "compiler/ops/core/linear.hpp"

#include "compiler/ops/core/broadcast.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

void require_same_type(Value a, Value b) {
  if (a.dtype() != b.dtype()) {
    refuse("the operands' types differ: {} and {}", name_of(a.dtype()), name_of(b.dtype()));
  }
}

Shape batch_of(Value matrices) { return part_of(matrices.shape(), 0, matrices.rank() - 2); }

void require_bytes(Value a, Value b) {
  for (const DType dtype : {a.dtype(), b.dtype()}) {
    if (dtype != DType::int8 && dtype != DType::uint8) {
      refuse("an operand must be int8 or uint8, not {}", name_of(dtype));
    }
  }
}

Value matmul_in(DType sums, Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) refuse("a scalar is no operand for a matrix product");
  if (b.rank() == 1) return squeeze(matmul_in(sums, a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul_in(sums, unsqueeze(a, {0}), b), {-2});

  Builder& graph = a.builder();
  const Expr depth = graph.require_equal(a.dim(-1), b.dim(-2), "the inner sizes of a matrix product");
  const Shape batch = broadcast_shapes(graph, {batch_of(a), batch_of(b)});
  return graph.define(
      primitive::MatMul{}, {a, b}, concatenated(batch, {a.dim(-2), b.dim(-1)}), [&](const Exprs& i) {
        const Expr row = i[batch.size()];
        const Expr column = i[batch.size() + 1];
        return sum(depth, [&](Expr k) {
          return cast(sums, a(concatenated(broadcast_indices(i, batch_of(a), batch), {row, k}))) *
                 cast(sums, b(concatenated(broadcast_indices(i, batch_of(b), batch), {k, column})));
        });
      });
}

/// `operands` are the input, the weights and, unless it is zero, the padding.
Value conv_in(DType sums, const Values& operands, const Window& window, int64_t groups) {
  const Value x = operands[0];
  const Value weights = operands[1];
  if (x.rank() != weights.rank() || x.rank() != std::ssize(window) + 2) {
    refuse("a {}-D convolution has an input of rank {} and weights of rank {}", window.size(), x.rank(),
           weights.rank());
  }
  if (groups < 1) refuse("the number of groups is {}", groups);
  Builder& graph = x.builder();
  const Expr filters = weights.dim(0);
  const Expr depth = weights.dim(1);
  graph.require_equal(x.dim(1), depth * groups, "the channels of the input and of the weights");
  graph.require(eq(filters % groups, 0), "{} filters do not divide into {} groups", {filters, groups});
  Shape shape{x.dim(0), filters};
  for (const WindowAxis& axis : window) {
    graph.require_equal(axis.size, weights.dim(std::ssize(shape)),
                        "the sizes of the window and of the weights");
    shape.push_back(axis.positions);
  }
  const Expr fill = operands.size() > 2 ? operands[2](Exprs{}) : 0;
  return graph.define(primitive::Conv{window, groups}, operands, shape, [&](const Exprs& i) {
    return reduce(Op::add, part_of(weights.shape(), 1), [&](const Exprs& r) {
      const Expr channel = i[1] / (filters / groups) * depth + r[0];
      return cast(sums, window_element(x, {i[0], channel}, window, part_of(i, 2), part_of(r, 1), fill)) *
             cast(sums, weights(concatenated({i[1]}, r)));
    });
  });
}

}  // namespace

Value matmul(Value a, Value b) {
  require_same_type(a, b);
  return matmul_in(a.dtype(), a, b);
}

Value conv(Value x, Value weights, const Window& window, int64_t groups) {
  require_same_type(x, weights);
  return conv_in(x.dtype(), {x, weights}, window, groups);
}

Value integer_matmul(Value a, Value b) {
  require_bytes(a, b);
  return matmul_in(DType::int32, a, b);
}

Value integer_conv(Value x, Value weights, const Window& window, int64_t groups, Value padding) {
  require_bytes(x, weights);
  require_same_type(x, padding);
  const bool is_zero = x.builder().known_element(padding.id(), 0) == cast(x.dtype(), 0);
  return conv_in(DType::int32, is_zero ? Values{x, weights} : Values{x, weights, padding}, window, groups);
}

Expr window_element(Value x, Exprs leading, const Window& window, const Exprs& position, const Exprs& tap,
                    Expr fill) {
  Expr is_inside = true;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const Expr source = window[axis].source(position[axis], tap[axis]);
    is_inside = is_inside && source >= 0 && source < x.dim(std::ssize(leading));
    leading.push_back(source);
  }
  return when(is_inside, x(leading), fill);
}

}  // namespace ingot
