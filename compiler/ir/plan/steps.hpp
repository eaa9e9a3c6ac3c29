// Walking the steps of a plan.
#pragma once

#include <ingot/plan.hpp>
#include <variant>

namespace ingot {

/// Calls `visit` on each `Action` among `steps`, however deeply it is nested.
template <class Action>
void for_each_step(auto& steps, const auto& visit) {
  for (auto& step : steps) {
    if (auto* action = std::get_if<Action>(&step.action)) visit(*action);
    if (auto* branch = std::get_if<runtime::IfStep>(&step.action)) {
      for_each_step<Action>(branch->then_steps, visit);
      for_each_step<Action>(branch->else_steps, visit);
    }
    if (auto* loop = std::get_if<runtime::LoopStep>(&step.action)) for_each_step<Action>(loop->body, visit);
  }
}

}  // namespace ingot
