#include "compiler/ops/core/reduction.hpp"

#include <cstdint>
#include <functional>
#include <limits>

#include "compiler/ir/graph/algorithm.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The sizes of the reduced axes, and 1 for the others.
Shape reduced_extents(Value x, const AxisList& axes) {
  Shape extents;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    extents.push_back(select(axes.contains(axis), x.dim(axis), 1));
  }
  return extents;
}

Value accumulated(Value x, const Accumulation& how, Expr initial,
                  const std::function<Expr(Expr, Expr)>& combine) {
  const Shape parts = collapsed_around(x.shape(), AxisList(x.builder(), {how.axis}, x.rank()).front());
  const algorithm::Scan scan{
      {parts[0], parts[1], parts[2]}, cast(x.dtype(), initial), combine, how.is_exclusive, how.is_reversed};
  return routine({scan}, {x}, {x.type()}, [&](Code& code, const Results& out) {
    const Expr block = code.tasks(scan.lines.outer);
    code.loop("column", scan.lines.inner, [&](Expr column) {
      const Expr total = code.let("total", scan.initial);
      code.loop("step", scan.lines.length, [&](Expr step) {
        const Expr offset = scan.lines.offset(block, scan.position(step), column);
        if (scan.is_exclusive) code.store(out[0].buffer[offset], total);
        code.assign(total, combine(total, x(unflatten(offset, x.shape()))));
        if (!scan.is_exclusive) code.store(out[0].buffer[offset], total);
      });
    });
  })[0];
}

Expr is_nan(Expr x) { return is_float(x.dtype()) ? ne(x, x) : false; }

/// Written out element by element, for an axis of a fixed size too short for vectors along it.
Value arg_extreme_of_few(Op extreme, Value x, int64_t axis, Tie tie) {
  return compute(x.builder(), with_entry(x.shape(), axis, 1), [&](const Exprs& i) {
    Expr best = x(with_entry(i, axis, 0));
    Expr position = cast(DType::int32, 0);
    for (int64_t next = 1; next < x.dim(axis).as_integer(); ++next) {
      const Expr value = x(with_entry(i, axis, next));
      const auto holds_against = [&](Expr a, Expr b) {
        return is_nan(a) || (extreme == Op::max ? a >= b : a <= b);
      };
      const Expr wins = tie == Tie::first ? !holds_against(best, value) : holds_against(value, best);
      best = select(wins, value, best);
      position = select(wins, next, position);
    }
    return cast(DType::int64, position);
  });
}

}  // namespace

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

Value reduce(Op combiner, Value x, const AxisList& axes) {
  if (const auto constants = axes.constants()) return reduce(combiner, x, *constants);
  return compute(x.builder(), axes.spread(Exprs(axes.size(), 1), x.shape()), [&](const Exprs& i) {
    return reduce(combiner, reduced_extents(x, axes), [&](Exprs r) {
      for (size_t axis = 0; axis < r.size(); ++axis) r[axis] = r[axis] + i[axis];  // one of the two is 0
      return x(r);
    });
  });
}

Value mean(Value x, const AxisList& axes) {
  // The sum may not fit where the mean does.
  const Value wide = is_signed(x.dtype()) ? cast(DType::int64, x) : x;
  return reduce(Op::add, wide, axes) / element_count(reduced_extents(x, axes));
}

Value log_sum_exp(Value x, const AxisList& axes) {
  // Subtracting the largest keeps the exponentials in range.
  const Value shift =
      map(reduce(Op::max, x, axes), [](Expr top) { return select(abs(top) < infinity, top, 0); });
  return log(reduce(Op::add, exp(x - shift), axes)) + shift;
}

Value arg_extreme(Op extreme, Value x, int64_t axis, Tie tie) {
  axis = x.axis(axis);
  const Expr size = x.dim(axis);
  constexpr int64_t most_written_out = 24;
  if (size.is(Op::constant) && size != 0 && size->bounds.high <= most_written_out) {
    return arg_extreme_of_few(extreme, x, axis, tie);
  }
  const Value best = reduce(extreme, x, {axis});
  // As a second reduction along the same axis, the search joins the stage of the first.
  const DType dtype = size->bounds.high <= INT32_MAX ? DType::int32 : DType::int64;
  const Value positions = compute(x.builder(), x.shape(), [&](const Exprs& i) {
    const Expr is_best = eq(x(i), best(with_entry(i, axis, 0))) || is_nan(x(i));
    return select(is_best, cast(dtype, i[axis]), cast(dtype, tie == Tie::first ? size - 1 : 0));
  });
  return cast(DType::int64, reduce(tie == Tie::first ? Op::min : Op::max, positions, {axis}));
}

Value running_totals(Op combiner, Value x, const Accumulation& how) {
  return accumulated(x, how, identity_of(combiner, x.dtype()),
                     [=](Expr a, Expr b) { return make(combiner, {a, b}); });
}

Value running_log_sum_exp(Value x, const Accumulation& how) {
  return accumulated(x, how, -infinity, [](Expr a, Expr b) {
    const Expr larger = max(a, b);
    return select(abs(larger) < infinity, larger + make(Op::log1p, {exp(-abs(a - b))}), larger);
  });
}

std::vector<int64_t> axes_from(Value x, int64_t first) {
  std::vector<int64_t> axes;
  for (int64_t axis = first == x.rank() ? first : x.axis(first); axis < x.rank(); ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace ingot
