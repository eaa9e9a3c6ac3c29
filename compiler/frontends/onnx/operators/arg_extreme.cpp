#include "compiler/frontends/onnx/operators/arg_extreme.hpp"

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {

Value arg_extreme(Op extreme, Value x, int64_t axis, Tie tie) {
  axis = x.axis(axis);
  const Expr size = x.dim(axis);
  const Value best = reduce(extreme, x, {axis});
  return compute(x.builder(), best.shape(), [&](const Exprs& i) {
    return reduce(tie == Tie::first ? Op::min : Op::max, {size}, [&](const Exprs& r) {
      Exprs position = i;
      position[axis] = r[0];
      const Expr value = x(position);
      const Expr is_best = eq(value, best(i)) || (is_float(x.dtype()) ? ne(value, value) : false);
      return cast(DType::int64, select(is_best, r[0], tie == Tie::first ? size - 1 : 0));
    });
  });
}

}  // namespace ingot
