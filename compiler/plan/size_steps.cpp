#include "compiler/plan/size_steps.hpp"

#include <algorithm>

#include "compiler/ir/graph/size_variables.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

SizeSteps::SizeSteps(const Graph& graph) : changing_(changing_sizes(graph)) {
  for (const Port& input : graph.inputs) {
    for (const Expr size : graph.shape(input.value)) follows_from_inputs_[size] = true;
  }
}

bool SizeSteps::follows_from_inputs(Expr formula) {
  if (const auto known = follows_from_inputs_.find(formula); known != follows_from_inputs_.end()) {
    return known->second;
  }
  const bool follows = !formula.is(Op::size) && std::ranges::all_of(formula->operands, [&](Expr part) {
    return follows_from_inputs(part);
  });
  return follows_from_inputs_[formula] = follows;
}

Json SizeSteps::name_of(Expr size) {
  if (declared_.insert(size).second) names_.push_back(size->name);
  return size->name;
}

Json SizeSteps::add_step(std::string_view function, Json arguments, Json& steps) {
  const Json& name = names_.emplace_back(fmt::format("size.t{}", names_.size()));
  steps.push_back({{"op", "size"}, {"to", name}, {"fn", function}, {"args", std::move(arguments)}});
  return name;
}

Json SizeSteps::operand(Expr formula, Json& steps) {
  if (const auto number = formula.as_integer()) return *number;
  if (formula.is(Op::size)) return name_of(formula);
  invariant(is_size_formula(formula), "the plan is given a formula that it cannot work out");
  const bool is_early = follows_from_inputs(formula);
  auto& computed = is_early ? from_inputs_ : at_run_time_;
  if (!computed.contains(formula)) {
    Json arguments = operands(formula->operands, steps);
    computed[formula] =
        add_step(ingot::name_of(formula->op), std::move(arguments), is_early ? shape_steps_ : steps);
  }
  return computed[formula];
}

Json SizeSteps::operands(const Exprs& formulas, Json& steps) {
  Json list = Json::array();
  for (const Expr formula : formulas) list.push_back(operand(formula, steps));
  return list;
}

void SizeSteps::assign(const primitive::Assign& assignment, Json& steps) {
  // They are all set at once, so a value that is itself one of the sizes is set aside first.
  Json values = operands(assignment.values, steps);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::ranges::count(assignment.sizes, assignment.values[i]) > 0) {
      values[i] = add_step("copy", Json::array({values[i]}), steps);
    }
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const Expr size = assignment.sizes[i];
    const bool is_early = !changing_.contains(size) && follows_from_inputs(assignment.values[i]);
    follows_from_inputs_[size] = is_early;
    (is_early ? shape_steps_ : steps)
        .push_back(
            {{"op", "size"}, {"to", name_of(size)}, {"fn", "copy"}, {"args", Json::array({values[i]})}});
  }
  if (!assignment.sizes.empty()) forget_run_time_values();
}

}  // namespace ingot
