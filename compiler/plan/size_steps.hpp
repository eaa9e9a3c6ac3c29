// Turns formulas of sizes into steps of the plan.
#pragma once

#include <nlohmann/json.hpp>
#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

using Json = nlohmann::json;

/// What follows from the input shapes alone goes to the "shapes" section, which runs only when those change.
class SizeSteps {
 public:
  explicit SizeSteps(const Graph& graph);

  /// A number, or the name of a size that holds `formula` once the steps added to `steps` have run.
  Json operand(Expr formula, Json& steps);
  Json operands(const Exprs& formulas, Json& steps);
  /// The name of a size variable, for a step that sets it.
  Json name_of(Expr size);

  void assign(const primitive::Assign& assignment, Json& steps);
  /// To be called where a size may have changed, or where control flow may have skipped the steps before.
  void forget_run_time_values() { at_run_time_ = {}; }

  [[nodiscard]] bool follows_from_inputs(Expr formula);
  [[nodiscard]] Json& shape_steps() { return shape_steps_; }
  [[nodiscard]] const Json& names() const { return names_; }

 private:
  Json add_step(std::string_view function, Json arguments, Json& steps);

  std::unordered_set<Expr> changing_;
  std::unordered_map<Expr, bool> follows_from_inputs_;
  std::unordered_map<Expr, Json> from_inputs_;
  std::unordered_map<Expr, Json> at_run_time_;
  std::unordered_set<Expr> declared_;
  Json names_ = Json::array();
  Json shape_steps_ = Json::array();
};

}  // namespace ingot
