// A value that goes round a loop, held as cheaply as its course allows.
#pragma once

#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "compiler/ops/core/assignment.hpp"
#include "compiler/ops/core/control_flow.hpp"
#include "compiler/ops/core/rows.hpp"

namespace ingot {

class Carried {
 public:
  /// `type` is that of `initial`, but with a fresh size for each axis that changes.
  Carried(Value initial, const TensorType& type, Course course, Assignment& entry);

  /// Undefined if the loop needs none.
  [[nodiscard]] Value variable() const { return variable_; }

  /// What the body of `round` gets. It comes first in the body.
  Value enter(Expr round);
  /// The value when `rounds` are done.
  [[nodiscard]] Value after(Expr rounds) const;

  /// The course that the body has turned out to give it, if it was taken to be general. If not, the
  /// course that it was taken to have where `next` bears that out, and else the general one.
  [[nodiscard]] Course course_to(Value next, Expr round, bool is_nested) const;

  /// Rows to write into the variable, once nothing else reads it.
  struct Addition {
    Value rows;
    Expr offset;
  };
  /// Makes `next` the value of the next round. Of rows that the variable holds already, it copies none:
  /// that would take quadratic time. `variables` are those of the whole loop.
  std::vector<Addition> leave(Value next, const std::unordered_set<ValueId>& variables,
                              Assignment& exit) const;

 private:
  /// What a counter starts from, if the value may be one.
  [[nodiscard]] std::optional<Expr> start() const;
  [[nodiscard]] std::optional<Expr> count_after(Expr rounds) const;
  [[nodiscard]] std::optional<Course> counting_to(Value next) const;
  /// The runs of `next` from one that the variable holds on, or none if it does not start so.
  [[nodiscard]] std::vector<Rows> held_rows_in(Value next) const;

  Value initial_;
  Course course_;
  Value variable_;
  Value current_;
  Expr first_ = 0;  ///< of the variable's rows, the first that a queue still has
};

}  // namespace ingot
