#include "compiler/frontends/onnx/operators/interpolation.hpp"

#include "compiler/frontends/onnx/operators/window.hpp"
#include "compiler/ops/core/formula.hpp"

namespace ingot {

Filter linear_filter() {
  return {1, [](Expr distance) { return max(1 - distance, 0); }};
}

Filter cubic_filter(double a) {
  return {2, [a](Expr d) {
            const Expr near = ((a + 2) * d - (a + 3)) * d * d + 1;
            const Expr far = a * (d - 1) * (d - 2) * (d - 2);
            return select(d >= 2, 0, select(d >= 1, far, near));
          }};
}

Expr to_index(Expr whole) {
  constexpr double far = 1 << 30;
  return cast(DType::index, cast(DType::int32, select(whole > -far, min(whole, far), -far)));
}

Expr interpolate(const Filter& filter, const Exprs& point, const Builder::Definition& pixel) {
  return reduce(Op::add, Shape(point.size(), 2 * filter.radius), [&](const Exprs& tap) {
    Exprs indices;
    Expr weight = 1;
    for (size_t axis = 0; axis < point.size(); ++axis) {
      const Expr base = floor(point[axis]);
      const Expr step = tap[axis] + 1 - filter.radius;
      indices.push_back(to_index(base) + step);
      weight = weight * filter.weight(abs(point[axis] - base - cast(base.dtype(), step)));
    }
    const Expr value = pixel(indices);
    return cast(value.dtype(), weight) * value;
  });
}

Expr element_or_zero(Value x, const Exprs& indices) {
  return when(is_within(indices, x.shape()), x(indices), cast(x.dtype(), 0));
}

}  // namespace ingot
