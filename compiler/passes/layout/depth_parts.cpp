#include "compiler/passes/layout/depth_parts.hpp"

#include <functional>

#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

/// Written out term by term: a stage that starts with a reduction could take in no layer norm after it.
Value sum_of_parts(Builder& graph, const Shape& shape, int64_t parts,
                   const std::function<Expr(const Exprs&, int64_t)>& part) {
  return compute(graph, shape, [&](const Exprs& i) {
    Expr total = part(i, 0);
    for (int64_t next = 1; next < parts; ++next) total = total + part(i, next);
    return total;
  });
}

}  // namespace

Value matmul_in_parts(Value left, Value right, const Shape& result, int64_t parts) {
  const Shape row_shape = part_of(result, 0, result.size() - 1);
  const Expr depth = left.dim(-1) / parts;
  const Value partial = matmul(swap_axes(reshape(left, {element_count(row_shape), parts, depth}), 0, 1),
                               reshape(right, {parts, depth, result.back()}));
  return sum_of_parts(left.builder(), result, parts, [&](const Exprs& i, int64_t part) {
    return partial(part, flatten(i, row_shape), i.back());
  });
}

Value conv_in_parts(Value x, Value weights, const Window& window, const Shape& result, int64_t parts) {
  const Expr filters = weights.dim(0);
  const Expr channels = weights.dim(1) / parts;
  const Shape taps = part_of(weights.shape(), 2);
  const Value by_part = swap_axes(reshape(weights, concatenated({filters, parts, channels}, taps)), 0, 1);
  const Value partial =
      conv(x, reshape(by_part, concatenated({parts * filters, channels}, taps)), window, parts);
  return sum_of_parts(x.builder(), result, parts, [&](Exprs i, int64_t part) {
    i[1] = i[1] + part * filters;
    return partial(i);
  });
}

}  // namespace ingot
