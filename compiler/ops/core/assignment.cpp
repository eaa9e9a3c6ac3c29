#include "compiler/ops/core/assignment.hpp"

#include <algorithm>
#include <vector>

#include "compiler/support/error.hpp"

namespace ingot {

void Assignment::set(Expr size, Expr value) {
  step_.sizes.push_back(size);
  step_.values.push_back(value);
}

void Assignment::set(Value variable, Value value, const Exprs& formulas) {
  for (int64_t axis = 0; axis < value.rank(); ++axis) {
    const Expr size = variable.dim(axis);
    if (size != value.dim(axis) && std::ranges::count(formulas, size) == 0) set(size, value.dim(axis));
  }
  variables_.push_back(variable);
  values_.push_back(value);
}

void build_at(Builder& graph, size_t position, const std::function<void()>& build) {
  std::vector<Node>& nodes = graph.graph().nodes;
  Builder::Checkpoint end = graph.checkpoint();
  build();
  std::rotate(nodes.data() + position, nodes.data() + end.nodes, nodes.data() + nodes.size());
  end.nodes = nodes.size();
  graph.rewind(end);  // what was checked there is not known here
}

void require_alike(const Values& a, const Values& b, std::string_view what) {
  if (a.size() != b.size()) refuse("{} differ in number: {} and {}", what, a.size(), b.size());
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i].dtype() != b[i].dtype()) {
      refuse("{} differ in type: {} and {}", what, name_of(a[i].dtype()), name_of(b[i].dtype()));
    }
    if (a[i].rank() != b[i].rank()) refuse("{} differ in rank: {} and {}", what, a[i].rank(), b[i].rank());
  }
}

}  // namespace ingot
