#include "compiler/plan/step_builder.hpp"

#include <algorithm>
#include <ingot/threads_register.hpp>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

using runtime::Size;
using runtime::SizeFunction;

StepBuilder::StepBuilder(const Graph& graph, runtime::EntryPlan& plan)
    : plan_(plan), changing_(changing_sizes(graph)) {
  for (const Port& input : graph.inputs) {
    for (const Expr size : graph.shape(input.value)) follows_from_inputs_[size] = true;
  }
  follows_from_inputs_[size_named(std::string(runtime::threads_register))] = true;
}

StepBuilder::StepBuilder(runtime::EntryPlan& plan, std::unordered_map<Expr, Size> early)
    : plan_(plan), lasting_(std::move(early)), named_count_(plan.size_names.size()) {
  for (const auto& [formula, size] : lasting_) follows_from_inputs_[formula] = true;
}

void StepBuilder::enter(runtime::Steps& body) {
  scopes_.push_back(&body);
  forget_run_time_values();
}

runtime::Step& StepBuilder::leave() {
  scopes_.pop_back();
  forget_run_time_values();
  return scopes_.back()->back();
}

bool StepBuilder::follows_from_inputs(Expr formula) {
  if (const auto known = follows_from_inputs_.find(formula); known != follows_from_inputs_.end()) {
    return known->second;
  }
  const bool follows = !formula.is(Op::size) && std::ranges::all_of(formula->operands, [&](Expr part) {
    return follows_from_inputs(part);
  });
  return follows_from_inputs_[formula] = follows;
}

Size StepBuilder::add_named(const std::string& name) {
  ++named_count_;
  return plan_.add_register(name);
}

Size StepBuilder::compute(SizeFunction function, std::vector<Size> arguments, bool is_early) {
  const Size result = add_named(fmt::format("size.t{}", named_count_));
  return add(runtime::SizeStep{result, function, std::move(arguments)}, is_early).to;
}

Size StepBuilder::size(Expr formula) {
  if (const auto known = lasting_.find(formula); known != lasting_.end()) return known->second;
  if (const auto number = formula.as_integer()) return lasting_[formula] = plan_.add_register({}, *number);
  if (formula.is(Op::size)) return lasting_[formula] = add_named(formula->name);
  invariant(is_size_formula(formula), "the plan is given a formula that it cannot work out");
  const bool is_early = follows_from_inputs(formula);
  auto& computed = is_early ? lasting_ : at_run_time_;
  if (const auto known = computed.find(formula); known != computed.end()) return known->second;
  const auto function = runtime::parse_size_function(name_of(formula->op), formula->operands.size());
  return computed[formula] = compute(function.value(), sizes(formula->operands), is_early);
}

std::vector<Size> StepBuilder::sizes(const Exprs& formulas) {
  std::vector<Size> registers;
  for (const Expr formula : formulas) registers.push_back(size(formula));
  return registers;
}

void StepBuilder::assign(const primitive::Assign& assignment) {
  // They are all set at once, so a value that is itself one of the sizes is set aside first.
  std::vector<Size> values = sizes(assignment.values);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::ranges::count(assignment.sizes, assignment.values[i]) > 0)
      values[i] = compute(SizeFunction::copy, {values[i]}, false);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const Expr variable = assignment.sizes[i];
    const bool is_early = !changing_.contains(variable) && follows_from_inputs(assignment.values[i]);
    follows_from_inputs_[variable] = is_early;
    add(runtime::SizeStep{size(variable), SizeFunction::copy, {values[i]}}, is_early);
  }
  if (!assignment.sizes.empty()) forget_run_time_values();
}

}  // namespace ingot
