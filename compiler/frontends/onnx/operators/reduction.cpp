#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {
namespace {

AxisList reduced_axes(const OnnxNode& node) {
  const int64_t rank = node.input(0).rank();
  const Exprs axes = find_list(node, "axes", 1).value_or(Exprs{});
  if (!node.flag("noop_with_empty_axes") && axes.empty()) return AxisList::leading(node.graph(), rank, rank);
  return {node.graph(), axes, rank};
}

template <Op combiner>
Value combined(Value x, const AxisList& axes) {
  return reduce(combiner, x, axes);
}

Value total(Value x, const AxisList& axes) { return combined<Op::add>(x, axes); }

Value with_fractions(Value x) { return is_float(x.dtype()) ? x : cast(DType::float64, x); }

Value sum_of_squares(Value x, const AxisList& axes) { return total(x * x, axes); }

Value l1_norm(Value x, const AxisList& axes) { return total(abs(x), axes); }

Value l2_norm(Value x, const AxisList& axes) { return sqrt(sum_of_squares(with_fractions(x), axes)); }

Value log_sum(Value x, const AxisList& axes) { return log(total(with_fractions(x), axes)); }

Value log_sum_exp(Value x, const AxisList& axes) { return ingot::log_sum_exp(with_fractions(x), axes); }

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

template <Op combiner>
Value cumulative(OnnxNode& node) {
  const Accumulation how{sizes_in(scalar_input(node, 1))[0], node.flag("exclusive"), node.flag("reverse")};
  return running_totals(combiner, node.input(0), how);
}

Value log_cum_sum_exp(OnnxNode& node) {
  const Value x = float_input(node, 0);
  return running_log_sum_exp(x, {x.axis(node.attr("axis", 0))});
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
    {"ReduceMean", reducing<mean>},
    {"ReduceMin", reducing<combined<Op::min>>},
    {"ReduceProd", reducing<combined<Op::mul>>},
    {"ReduceSum", reducing<total>},
    {"ReduceSumSquare", reducing<sum_of_squares>},
});

}  // namespace

OperatorFamily reduction_operators() { return {"Reductions", operators}; }

}  // namespace ingot
