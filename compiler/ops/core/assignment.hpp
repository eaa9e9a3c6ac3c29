// How values leave a branch or go round a loop.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// An Assign step in the making.
class Assignment {
 public:
  void set(Expr size, Expr value);
  /// Also sets the variable's own sizes: those that differ from the value's, and are not among `formulas`.
  void set(Value variable, Value value, const Exprs& formulas = {});

  void add_to(Builder& graph) const { graph.add_step(step_, values_, variables_); }

 private:
  primitive::Assign step_;
  Values variables_;
  Values values_;
};

/// Moves what `build` adds to the graph in front of the node at `position`.
void build_at(Builder& graph, size_t position, const std::function<void()>& build);

/// Refuses values that cannot take each other's places.
void require_alike(const Values& a, const Values& b, std::string_view what);

}  // namespace ingot
