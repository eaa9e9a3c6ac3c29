#include "cli/reports/plan_reports.hpp"

#include <utility>

namespace ingot::cli {
namespace {

using namespace runtime;

size_t calls_in(const Steps& steps) {
  size_t count = 0;
  for (const Step& step : steps) {
    if (std::holds_alternative<CallStep>(step.action)) ++count;
    if (const auto* loop = std::get_if<LoopStep>(&step.action)) count += calls_in(loop->body);
    if (const auto* branch = std::get_if<IfStep>(&step.action)) {
      count += calls_in(branch->then_steps) + calls_in(branch->else_steps);
    }
  }
  return count;
}

}  // namespace

Plan usual_plan(Plan plan) {
  auto* choice = plan.steps.size() == 1 ? std::get_if<IfStep>(&plan.steps[0].action) : nullptr;
  if (choice == nullptr || plan.size_names[choice->condition] != special_version_register) return plan;
  plan.steps = std::exchange(choice->then_steps, {});
  plan.calls.resize(calls_in(plan.steps));  // the reader numbers them in the order of the text
  return plan;
}

}  // namespace ingot::cli
