#include "compiler/ops/core/reduction.hpp"

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

Value reduce(Op combiner, Value x, std::vector<int64_t> axes) {
  if (!applies_to(combiner, x.dtype())) {
    refuse("{} does not apply to {}", name_of(combiner), name_of(x.dtype()));
  }
  axes = distinct_axes(std::move(axes), x.rank());
  std::erase_if(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  if (axes.empty()) return x;
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return x.builder().define(primitive::Reduce{combiner, axes}, {x}, shape, [&](Exprs i) {
    return reduce(combiner, permuted(x.shape(), axes), [&](const Exprs& r) {
      for (size_t n = 0; n < axes.size(); ++n) i[axes[n]] = r[n];
      return x(i);
    });
  });
}

Value mean(Value x, const std::vector<int64_t>& axes) {
  return reduce(Op::add, x, axes) / element_count(permuted(x.shape(), distinct_axes(axes, x.rank())));
}

Value softmax(Value x, const std::vector<int64_t>& axes) {
  // The minimum changes nothing, but shows that the cheaper exponential will do.
  const Value powers =
      map({x, reduce(Op::max, x, axes)}, [](const Exprs& v) { return exp(min(v[0] - v[1], 0)); });
  return powers * (1 / reduce(Op::add, powers, axes));
}

std::vector<int64_t> axes_from(Value x, int64_t first) {
  std::vector<int64_t> axes;
  for (int64_t axis = first == x.rank() ? first : x.axis(first); axis < x.rank(); ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace ingot
