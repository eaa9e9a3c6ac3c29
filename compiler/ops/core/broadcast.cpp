#include "compiler/ops/core/broadcast.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/checks.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Whether b is 1 whenever a is. Tells min(n, 512) from a size that has nothing to do with n, for one.
bool is_one_with(Expr a, Expr b) {
  if (a == b || b == 1 || eq(a, 1) == false) return true;
  Exprs sizes;
  for_each(Op::size, a, [&](Expr size) { sizes.push_back(size); });
  if (sizes.size() != 1 || sizes[0]->bounds.low < 0) return false;
  return std::ranges::all_of(Exprs{0, 1, sizes[0] + 2}, [&](Expr value) {
    return ne(substitute(a, sizes[0], value), 1) == true || substitute(b, sizes[0], value) == 1;
  });
}

/// Whether `result` came from broadcasting `size` with something.
bool absorbs(Expr result, Expr size) {
  return result == size || (result.is(Op::select) && result[0] == eq(result[2], 1) &&
                            (absorbs(result[1], size) || absorbs(result[2], size)));
}

Expr broadcast_sizes(Builder& graph, Expr a, Expr b) {
  if (b == 1 || absorbs(a, b)) return a;
  if (a == 1 || absorbs(b, a)) return b;
  graph.require(eq(a, b) || eq(a, 1) || eq(b, 1), "the sizes {} and {} do not broadcast", {a, b});
  if (b->depth < a->depth) std::swap(a, b);
  if (is_one_with(a, b)) return a;
  return is_one_with(b, a) ? b : select(eq(a, 1), b, a);
}

}  // namespace

Shape broadcast_shapes(Builder& graph, const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    const size_t lead = result.size() - shape.size();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      result[lead + axis] = graph.dimension(broadcast_sizes(graph, result[lead + axis], shape[axis]));
    }
  }
  return result;
}

Exprs broadcast_indices(const Exprs& indices, const Shape& from, const Shape& to) {
  const size_t lead = to.size() - from.size();
  Exprs result;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    // A stride of 0 or 1 keeps the index affine, so loops over it still vectorize.
    const Expr stride = is_one_with(from[axis], to[lead + axis]) ? 1 : select(eq(from[axis], 1), 0, 1);
    result.push_back(indices[lead + axis] * stride);
  }
  return result;
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  if (x.shape().size() > shape.size()) {
    refuse("[{}] does not broadcast to [{}]", to_text(x.shape()), to_text(shape));
  }
  const Shape tail = part_of(shape, shape.size() - x.shape().size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Expr size = x.dim(axis);
    x.builder().require(eq(size, tail[axis]) || eq(size, 1), "the size {} does not broadcast to {}",
                        {size, tail[axis]});
  }
  return compute(x.builder(), shape,
                 [&](const Exprs& i) { return x(broadcast_indices(i, x.shape(), shape)); });
}

Value along_axis(Value vector, Value x, int64_t axis) {
  Shape shape(x.rank() - x.axis(axis), 1);
  shape[0] = x.dim(axis);
  return reshape(require_shape(vector, {shape[0]}, "a parameter"), shape);
}

}  // namespace ingot
