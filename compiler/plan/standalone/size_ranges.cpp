#include "compiler/plan/standalone/size_ranges.hpp"

#include <algorithm>
#include <ingot/threads_register.hpp>
#include <optional>
#include <utility>

#include "compiler/ir/plan/steps.hpp"

namespace ingot {
namespace {

using runtime::SizeFunction;

Range exactly(Expr formula) { return {formula, formula}; }
bool is_exact(Range range) { return range.low.defined() && range.low == range.high; }
bool is_nonnegative(Range range) { return range.low.defined() && range.low->bounds.low >= 0; }

/// Undefined unless both are defined.
Expr of_both(Op op, Expr a, Expr b) { return a.defined() && b.defined() ? make(op, {a, b}) : Expr(); }
Expr of_either(Op op, Expr a, Expr b) { return !a.defined() ? b : !b.defined() ? a : make(op, {a, b}); }

Range either(Range a, Range b) { return {of_both(Op::min, a.low, b.low), of_both(Op::max, a.high, b.high)}; }

/// Two sizes that both vary, such as those before and after an axis that data picks, are seldom large at
/// once. The product of their limits could be vastly more than any run needs, so it is left to the capacity.
Range product(Range a, Range b) {
  if (is_exact(a)) std::swap(a, b);
  if (!is_exact(b)) return is_nonnegative(a) && is_nonnegative(b) ? Range{a.low * b.low, {}} : Range{};
  const Range scaled{of_both(Op::mul, a.low, b.low), of_both(Op::mul, a.high, b.low)};
  const Range turned{scaled.high, scaled.low};
  return is_nonnegative(b) ? scaled : b.low->bounds.high <= 0 ? turned : either(scaled, turned);
}

/// With the opposite of each of its numbers.
Range mirrored(Range a) { return either(a, product(a, exactly(-1))); }

Range quotient(Range a, Range b) {
  if (!is_nonnegative(b)) return mirrored(a);
  if (is_exact(b)) return {of_both(Op::div, a.low, b.low), of_both(Op::div, a.high, b.low)};
  const Range with_zero = either(a, exactly(0));
  return {with_zero.low, of_both(Op::div, with_zero.high, max(b.low, 1))};
}

Expr evaluate(SizeFunction function, Expr a, Expr b) {
  const bool is_logical = function == SizeFunction::logical_and || function == SizeFunction::logical_or;
  const Op op = op_named(runtime::name_of(function)).value();
  const Expr result = is_logical ? make(op, {ne(a, 0), ne(b, 0)}) : make(op, {a, b});
  return result.dtype() == DType::boolean ? select(result, 1, 0) : result;
}

Range combine(SizeFunction function, Range a, Range b) {
  if (is_exact(a) && is_exact(b)) return exactly(evaluate(function, a.low, b.low));
  switch (function) {
    case SizeFunction::add: return {of_both(Op::add, a.low, b.low), of_both(Op::add, a.high, b.high)};
    case SizeFunction::mul: return product(a, b);
    case SizeFunction::min: return {of_both(Op::min, a.low, b.low), of_either(Op::min, a.high, b.high)};
    case SizeFunction::max: return {of_either(Op::max, a.low, b.low), of_both(Op::max, a.high, b.high)};
    case SizeFunction::div: return quotient(a, b);
    case SizeFunction::mod: return is_nonnegative(b) ? Range{0, b.high} : mirrored(b);
    default: return {0, 1};
  }
}

/// Every size that is read from data is clamped to such a number, which is no limit worth planning for.
Expr unless_vast(Expr end) {
  constexpr int64_t vast = int64_t{1} << 31;
  const std::optional<int64_t> number = end.defined() ? end.as_integer() : std::nullopt;
  return number && (*number >= vast - 1 || *number <= -vast) ? Expr() : end;
}

}  // namespace

SizeRanges::SizeRanges(const runtime::EntryPlan& plan)
    : ranges_(plan.size_names.size()), is_set_(plan.size_names.size()) {
  const auto take_as_given = [&](runtime::Size size) {
    set(size,
        exactly(plan.is_constant(size) ? plan.initial_registers[size] : size_named(plan.size_names[size])));
  };
  for (runtime::Size size = 0; size < ranges_.size(); ++size) {
    if (plan.is_constant(size) || plan.size_names[size] == runtime::threads_register) take_as_given(size);
  }
  for (const runtime::Port& input : plan.inputs) std::ranges::for_each(input.shape, take_as_given);
  follow(plan.shape_steps, [](const runtime::Step&) {});
}

void SizeRanges::set(runtime::Size size, Range range) {
  ranges_[size] = is_exact(range) ? range : Range{unless_vast(range.low), unless_vast(range.high)};
  is_set_[size] = true;
}

void SizeRanges::follow(const runtime::SizeStep& step) {
  const auto argument = [&](size_t i) { return ranges_[step.arguments[i]]; };
  Range result = argument(0);
  if (step.function == SizeFunction::copy) {
    // Only copies assign variables, and the arm of a branch that this one is in may not run.
    if (is_set_[step.to]) result = either(result, ranges_[step.to]);
  } else if (step.function == SizeFunction::logical_not) {
    result = combine(SizeFunction::eq, result, exactly(0));
  } else if (step.function == SizeFunction::select) {
    const bool is_known = is_exact(result) && is_exact(argument(1)) && is_exact(argument(2));
    result = is_known ? exactly(select(ne(result.low, 0), argument(1).low, argument(2).low))
                      : either(argument(1), argument(2));
  } else {
    for (size_t i = 1; i < step.arguments.size(); ++i) result = combine(step.function, result, argument(i));
  }
  set(step.to, result);
}

void SizeRanges::follow(const runtime::Steps& steps, const std::function<void(const runtime::Step&)>& visit) {
  for (const runtime::Step& step : steps) {
    visit(step);
    if (const auto* size = std::get_if<runtime::SizeStep>(&step.action)) follow(*size);
    if (const auto* read = std::get_if<runtime::ReadStep>(&step.action)) set(read->to, {});
    if (const auto* branch = std::get_if<runtime::IfStep>(&step.action)) {
      follow(branch->then_steps, visit);
      follow(branch->else_steps, visit);
    }
    if (const auto* loop = std::get_if<runtime::LoopStep>(&step.action)) {
      // What the loop carries from round to round may grow without end.
      for_each_step<runtime::SizeStep>(loop->body,
                                       [&](const runtime::SizeStep& inner) { ranges_[inner.to] = {}; });
      follow(loop->body, visit);
    }
  }
}

}  // namespace ingot
