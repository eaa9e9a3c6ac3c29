#include "compiler/schedule/lowering/matrices.hpp"

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {

Expr are_few(Expr rows, int64_t most) {
  const auto least = replacing(Op::size, [](Expr) { return Expr(1); })(rows).as_integer();
  return least && *least > most ? false : rows <= most;
}

Matrices::Matrices(const Graph& graph, const Stage& stage, bool may_stack)
    : stage(stage), graph_(graph), node_(stage.root()) {
  const Shape& domain = stage.domain;
  depth = node_.definition[0][0];
  if (node_.is<primitive::Conv>()) {
    columns = domain[1];
    row_shape_ = concatenated({domain[0]}, part_of(domain, 2));
  } else {
    const Shape& right = graph.shape(node_.inputs[1]);
    const bool stacks = may_stack && element_count(part_of(right, 0, right.size() - 2)) == 1;
    columns = domain.back();
    batch_ = part_of(domain, 0, stacks ? 0 : domain.size() - 2);
    row_shape_ = part_of(domain, batch_.size(), domain.size() - 1);
  }
  count = element_count(batch_);
  rows = element_count(row_shape_);
}

Exprs Matrices::point(Expr matrix, Expr row, Expr column) const {
  Exprs indices = concatenated(unflatten(matrix, batch_), unflatten(row, row_shape_));
  indices.insert(node_.is<primitive::Conv>() ? indices.begin() + 1 : indices.end(), column);
  return indices;
}

Access Matrices::factor(size_t side, const Exprs& point, Expr k) const {
  const Expr term = node_.definition[1][side];
  Access access = accesses_of(graph_, node_, term, point, [](ValueId) { return nullptr; }).front();
  // Last, since `k` may itself be one of the counters that the definition is written in.
  access.indices = substituting({node_.definition[0]}, {k})(access.indices);
  return access;
}

}  // namespace ingot
