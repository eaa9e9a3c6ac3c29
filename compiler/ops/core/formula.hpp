// The two general primitives: a formula for each element, and explicit loops.
#pragma once

#include <functional>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/ir/loop/code.hpp"

namespace ingot {

/// The tensor whose element at each position is `element` of its indices:
///
///   compute(graph, {n, n}, [&](const Exprs& i) { return x(i[0]) * y(i[1]); });
Value compute(Builder& graph, const Shape& shape, const Builder::Definition& element);

/// For use in a definition: `term` combined over all indices below `extents`. They may depend on the
/// element's indices and on data.
Expr reduce(Op combiner, const Shape& extents, const Builder::Definition& term);
Expr sum(Expr extent, const std::function<Expr(Expr)>& term);
/// For a `value` whose position comes from data: unless that `is_valid`, nothing is read and the run fails.
Expr guarded(Expr is_valid, Expr value, std::string message);
/// Whether each of `indices` is in range for its size in `shape`.
Expr is_within(const Exprs& indices, const Shape& shape);
Expr element_or_zero(Value x, const Exprs& indices);
/// A shape or indices, with `entry` at `axis`.
Exprs with_entry(Exprs exprs, int64_t axis, Expr entry);

Value zeros(Builder& graph, DType dtype, const Shape& shape);
/// 0, 1, ..., count - 1, as int64.
Value iota(Builder& graph, Expr count);
/// A small tensor of the given elements, which are constants or functions of sizes.
Value literal(Builder& graph, DType dtype, const Shape& shape, const Exprs& elements);
Value scalar(Builder& graph, DType dtype, Expr value);

/// The elements of a small integer tensor, as formulas of sizes. Their number must be known.
Exprs sizes_in(Value tensor);

/// An output of a routine. `result(i, j)` is a place to store to, or to read back.
struct Result {
  Buffer buffer;
  Shape shape;

  Expr operator()(const Exprs& indices) const { return buffer[flatten(indices, shape)]; }
  template <std::convertible_to<Expr>... Indices>
  Expr operator()(Indices... indices) const {
    return (*this)(Exprs{Expr(indices)...});
  }
};
using Results = std::vector<Result>;

/// Tensors that `write` fills with explicit loops, reading values as a definition does. They start out
/// undefined. It may call `code.tasks` to run on several threads, and take Scope::scratch buffers.
Values routine(Builder& graph, std::vector<TensorType> types,
               const std::function<void(Code&, const Results&)>& write);
/// The same, where `write` is the plainest way to carry out `algorithm` on `operands`.
Values routine(const Algorithm& algorithm, const Values& operands, std::vector<TensorType> types,
               const std::function<void(Code&, const Results&)>& write);

}  // namespace ingot
