// Reductions over axes, and the normalisations made of them. The reduced axes stay, with size 1.
#pragma once

#include "compiler/ops/core/axis_list.hpp"

namespace ingot {

/// `combiner` is add, mul, min or max. No axes means no reduction.
Value reduce(Op combiner, Value x, std::vector<int64_t> axes);
Value mean(Value x, const std::vector<int64_t>& axes);
Value softmax(Value x, const std::vector<int64_t>& axes);

/// These take axes that may be known only at run time. The mean of signed integers is int64.
Value reduce(Op combiner, Value x, const AxisList& axes);
Value mean(Value x, const AxisList& axes);
Value log_sum_exp(Value x, const AxisList& axes);

enum class Tie : uint8_t { first, last };
/// The int64 position along `axis` of the Op::min or Op::max, or of a NaN if there is one.
Value arg_extreme(Op extreme, Value x, int64_t axis, Tie tie);

struct Accumulation {
  Expr axis;
  bool is_exclusive = false;
  bool is_reversed = false;
};
/// Each element combined with all before it along the axis.
Value running_totals(Op combiner, Value x, const Accumulation& how);
Value running_log_sum_exp(Value x, const Accumulation& how);

/// The axes of `x` from `first` to the last.
std::vector<int64_t> axes_from(Value x, int64_t first);

}  // namespace ingot
