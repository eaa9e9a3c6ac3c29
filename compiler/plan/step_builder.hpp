// Appends steps to a plan, and turns formulas of sizes into its registers.
#pragma once

#include <ingot/plan.hpp>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// What follows from the input shapes alone is early: it goes to the shape steps, which run only when those
/// change.
class StepBuilder {
 public:
  using Size = runtime::Size;

  StepBuilder(const Graph& graph, runtime::EntryPlan& plan);
  /// For more shape steps in a finished plan, whose early registers hold these formulas.
  StepBuilder(runtime::EntryPlan& plan, std::unordered_map<Expr, Size> early);

  template <class Action>
  Action& add(Action action, bool is_early = false) {
    runtime::Steps& steps = is_early ? plan_.shape_steps : *scopes_.back();
    return std::get<Action>(steps.emplace_back(runtime::Step{std::move(action)}).action);
  }

  /// Until `leave`, steps go into this part of the branch or loop that was added last.
  void enter(runtime::Steps& body);
  /// Gives that branch or loop.
  runtime::Step& leave();
  [[nodiscard]] bool is_nested() const { return scopes_.size() > 1; }

  /// A register that holds `formula` once the steps so far have run.
  Size size(Expr formula);
  std::vector<Size> sizes(const Exprs& formulas);

  void assign(const primitive::Assign& assignment);
  /// To be called where a size may have changed, or where control flow may have skipped the steps before.
  void forget_run_time_values() { at_run_time_ = {}; }

  [[nodiscard]] bool follows_from_inputs(Expr formula);

 private:
  Size add_named(const std::string& name);
  Size compute(runtime::SizeFunction function, std::vector<Size> arguments, bool is_early);

  runtime::EntryPlan& plan_;
  std::vector<runtime::Steps*> scopes_{&plan_.steps};
  std::unordered_set<Expr> changing_;
  std::unordered_map<Expr, bool> follows_from_inputs_;
  std::unordered_map<Expr, Size> lasting_;  ///< constants, size variables, and formulas that are early
  std::unordered_map<Expr, Size> at_run_time_;
  size_t named_count_ = 0;
};

}  // namespace ingot
