#include "compiler/schedule/cpu/matrices.hpp"

#include "compiler/expr/polynomial.hpp"

namespace ingot {

Matrices::Matrices(Lowering& lowering, const Stage& stage, bool may_stack)
    : lowering_(lowering), node_(stage.root()) {
  const Shape& domain = stage.domain;
  depth = node_.definition[0][0];
  if (node_.is<primitive::Conv>()) {
    columns = domain[1];
    row_shape_ = concatenated({domain[0]}, part_of(domain, 2));
  } else {
    const Shape& right = lowering.graph.shape(node_.inputs[1]);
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
  Access access = accesses_of(lowering_.graph, node_, term, point, [](ValueId) { return nullptr; }).front();
  // Last, since `k` may itself be one of the counters that the definition is written in.
  access.indices = substituting({node_.definition[0]}, {k})(access.indices);
  return access;
}

RightOperand Matrices::right(Expr matrix) const {
  return {1, {depth}, columns, [this, matrix](Expr, const Exprs& k, Expr column) {
            return factor(1, point(matrix, 0, column), k[0]);
          }};
}

bool Matrices::is_left_ready() const {
  const Expr k = counter("probe", depth);
  const Access access =
      lowering_.behind_views(factor(0, point(counter("matrix", count), counter("row", rows), 0), k));
  if (!lowering_.fusion.is_stored[access.value]) return false;
  const auto offset = affine_in(offset_in(lowering_.graph[access.value], access.indices), k);
  return offset && offset->stride == 1;
}

void Matrices::supply_left(Product& product, Expr matrix, Expr first_row, Expr key) const {
  const auto read = [this, matrix, first_row](Expr row, Expr k) {
    return lowering_.read(factor(0, point(matrix, first_row + row, 0), k));
  };
  if (is_left_ready()) {
    product.left = [read](Expr row, Expr, const Exprs& k) { return read(row, k[0]); };
    return;
  }
  Code& code = lowering_.code;
  const int lanes = lowering_.target.lanes;
  const Expr stride = round_up(depth, lanes);
  const Buffer staged = code.buffer("left", DType::float32, product.rows.size * stride, Scope::scratch);
  code.unless_staged(key, [&] {
    code.loop("row", product.rows.length(), [&](Expr row) {
      code.vector_loop("k", depth, lanes,
                       [&](Expr k) { code.store(staged[row * stride + k], read(row, k)); });
    });
  });
  product.left = [staged, stride](Expr row, Expr, const Exprs& k) { return staged[row * stride + k[0]]; };
}

}  // namespace ingot
