#include "compiler/frontends/onnx/operators/kv_cache.hpp"

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {

/// A full cache drops all that it can at once: what leaves room for one token to complete the window.
Expr Placement::evicted(Expr length) const {
  if (!window) return 0;
  const Expr batch = max(capacity - *window + 1, 1);
  return ceil_div(max(length - capacity, 0), batch) * batch;
}

ExtendedCache extended(Value past, Value entries, const Placement& placement) {
  if (!placement.window) {
    const Value present = update(past, placement.capacity, entries, placement.starts,
                                 {.axis = 2, .cleared_to = placement.total});
    // A cache may be much longer than what is in it.
    return {slice(present, 2, 0, placement.total), present};
  }

  // The first queries may need rows that the last ones evict, so those leave only afterwards.
  const auto for_each_sample = [&](const std::function<Expr(Expr start, Expr end)>& row) {
    return compute(past.builder(), placement.starts.shape(), [&](const Exprs& i) {
      return cast(DType::int64, row(placement.start(i[0]), placement.end(i[0])));
    });
  };
  const Value filled = for_each_sample([&](Expr start, Expr) { return start - placement.evicted(start); });
  const Value shifts = for_each_sample(
      [&](Expr start, Expr end) { return min(placement.evicted(start) - placement.evicted(end), 0); });
  const Expr length = min(placement.capacity + entries.dim(2), placement.total);
  const Value visible = update(past, length, entries, filled, {.axis = 2, .cleared_to = length});
  return {visible, update(visible, placement.capacity, visible, shifts,
                          {.axis = 2, .cleared_to = placement.capacity})};
}

}  // namespace ingot
