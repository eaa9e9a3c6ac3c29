#include "compiler/ops/core/reduction.hpp"

#include <array>
#include <limits>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/arg_extreme.hpp"
#include "compiler/frontends/onnx/operators/axis_list.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

AxisList reduced_axes(const OnnxNode& node) {
  const int64_t rank = node.input(0).rank();
  const Exprs axes = find_list(node, "axes", 1).value_or(Exprs{});
  if (!node.flag("noop_with_empty_axes") && axes.empty()) return AxisList::leading(node.graph(), rank, rank);
  return {node.graph(), axes, rank};
}

/// The sizes of the reduced axes, and 1 for the others.
Shape reduced_extents(Value x, const AxisList& axes) {
  Shape extents;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    extents.push_back(select(axes.contains(axis), x.dim(axis), 1));
  }
  return extents;
}

template <Op combiner>
Value combined(Value x, const AxisList& axes) {
  if (const auto constants = axes.constants()) return reduce(combiner, x, *constants);
  return compute(x.builder(), axes.spread(Exprs(axes.size(), 1), x.shape()), [&](const Exprs& i) {
    return reduce(combiner, reduced_extents(x, axes), [&](Exprs r) {
      for (size_t axis = 0; axis < r.size(); ++axis) r[axis] = r[axis] + i[axis];  // one of the two is 0
      return x(r);
    });
  });
}

Value total(Value x, const AxisList& axes) { return combined<Op::add>(x, axes); }

Value average(Value x, const AxisList& axes) {
  const Value wide =
      is_signed(x.dtype()) ? cast(DType::int64, x) : x;  // the sum may not fit where the mean does
  return total(wide, axes) / element_count(reduced_extents(x, axes));
}

Value with_fractions(Value x) { return is_float(x.dtype()) ? x : cast(DType::float64, x); }

Value sum_of_squares(Value x, const AxisList& axes) { return total(x * x, axes); }

Value l1_norm(Value x, const AxisList& axes) { return total(abs(x), axes); }

Value l2_norm(Value x, const AxisList& axes) { return sqrt(sum_of_squares(with_fractions(x), axes)); }

Value log_sum(Value x, const AxisList& axes) { return log(total(with_fractions(x), axes)); }

/// What to subtract from numbers up to `largest` so that their exponentials stay in range.
Expr shift_for(Expr largest) { return select(abs(largest) < infinity, largest, 0); }

Value log_sum_exp(Value x, const AxisList& axes) {
  x = with_fractions(x);
  const Value shift = map(combined<Op::max>(x, axes), shift_for);
  return log(total(exp(x - shift), axes)) + shift;
}

template <Value (*reduction)(Value, const AxisList&)>
Value reducing(OnnxNode& node) {
  const Value x = node.input(0);
  const AxisList axes = reduced_axes(node);
  const Value kept = cast(x.dtype(), reduction(x, axes));
  return node.flag("keepdims", true) ? kept : reshape(kept, axes.removed_from(x.shape()));
}

template <Op extreme>
Value position_of(OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = x.axis(node.attr("axis", 0));
  node.graph().require(x.dim(axis) > 0, "axis {} is empty, so it has no extreme element", {axis});
  const Value kept = arg_extreme(extreme, x, axis, node.flag("select_last_index") ? Tie::last : Tie::first);
  return node.flag("keepdims", true) ? kept : squeeze(kept, {axis});
}

struct Accumulation {
  Expr initial;
  Expr (*combine)(Expr, Expr) = nullptr;
  bool is_exclusive = false;
  bool is_reversed = false;
};

Value running_totals(Value x, const AxisList& axis, const Accumulation& how) {
  Shape parts{1, 1, 1};  // before the axis, along it, and after it
  Expr is_past = false;
  for (int64_t k = 0; k < x.rank(); ++k) {
    const Expr part = select(is_past, 2, select(axis.contains(k), 1, 0));
    for (int p = 0; p < 3; ++p) parts[p] = parts[p] * select(eq(part, p), x.dim(k), 1);
    is_past = is_past || axis.contains(k);
  }
  const Value rows = reshape(x, parts);
  parts = rows.shape();
  const Values totals = routine(x.builder(), {rows.type()}, [&](Code& code, const Results& out) {
    const Expr outer = code.tasks(parts[0]);
    code.loop("inner", parts[2], [&](Expr inner) {
      const Expr so_far = code.let("total", cast(x.dtype(), how.initial));
      code.loop("step", parts[1], [&](Expr step) {
        const Exprs position{outer, how.is_reversed ? parts[1] - 1 - step : step, inner};
        if (how.is_exclusive) code.store(out[0](position), so_far);
        code.assign(so_far, how.combine(so_far, rows(position)));
        if (!how.is_exclusive) code.store(out[0](position), so_far);
      });
    });
  });
  return reshape(totals[0], x.shape());
}

template <Op combiner>
Value cumulative(OnnxNode& node) {
  const Value x = node.input(0);
  return running_totals(x, {node.graph(), sizes_in(scalar_input(node, 1)), x.rank()},
                        {.initial = identity_of(combiner, x.dtype()),
                         .combine = [](Expr a, Expr b) { return make(combiner, {a, b}); },
                         .is_exclusive = node.flag("exclusive"),
                         .is_reversed = node.flag("reverse")});
}

Expr log_add_exp(Expr a, Expr b) {
  const Expr larger = max(a, b);
  return select(abs(larger) < infinity, larger + make(Op::log1p, {exp(-abs(a - b))}), larger);
}

Value log_cum_sum_exp(OnnxNode& node) {
  const Value x = float_input(node, 0);
  const AxisList axis(node.graph(), {x.axis(node.attr("axis", 0))}, x.rank());
  return running_totals(x, axis, {.initial = -infinity, .combine = log_add_exp});
}

constexpr auto operators = std::to_array<Operator>({
    {"ArgMax", position_of<Op::max>},
    {"ArgMin", position_of<Op::min>},
    {"CumProd", cumulative<Op::mul>},
    {"CumSum", cumulative<Op::add>},
    {"LogCumSumExp", log_cum_sum_exp},
    {"ReduceL1", reducing<l1_norm>},
    {"ReduceL2", reducing<l2_norm>},
    {"ReduceLogSum", reducing<log_sum>},
    {"ReduceLogSumExp", reducing<log_sum_exp>},
    {"ReduceMax", reducing<combined<Op::max>>},
    {"ReduceMean", reducing<average>},
    {"ReduceMin", reducing<combined<Op::min>>},
    {"ReduceProd", reducing<combined<Op::mul>>},
    {"ReduceSum", reducing<total>},
    {"ReduceSumSquare", reducing<sum_of_squares>},
});

}  // namespace

OperatorFamily reduction_operators() { return {"Reductions", operators}; }

}  // namespace ingot
