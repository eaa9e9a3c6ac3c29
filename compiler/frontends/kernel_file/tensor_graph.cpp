#include "compiler/frontends/kernel_file/tensor_lines.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

Shape extents_of(const Exprs& counters) {
  Shape extents;
  for (const Expr each : counters) extents.push_back(each[0]);
  return extents;
}

template <class Keep>
Exprs those_of(Exprs counters, Keep keep) {
  std::erase_if(counters, std::not_fn(keep));
  return counters;
}

/// Works on expressions whose elements are those of the graph's values.
class LineBuilder {
 public:
  explicit LineBuilder(Builder& graph) : graph_(graph) {}

  /// The tensor of `expr` over `counters`.
  Value tensor_of(Expr expr, const Exprs& counters) {
    expr = with_reductions_as_nodes(expr, counters);
    const Shape shape = extents_of(counters);
    if (expr.is(Op::element) && expr->operands == counters &&
        graph_.graph().shape(expr->payload.integer) == shape) {
      return {graph_, expr->payload.integer};
    }
    return compute(graph_, shape, [&](const Exprs& indices) {
      return substituting(counters, indices)(with_own_counters(expr));
    });
  }

 private:
  /// A user's counter might bear the name of one of the graph's.
  static Expr with_own_counters(Expr expr) {
    return Rewriter([](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (!part.is(Op::reduce)) return part->contains(Op::reduce) ? std::nullopt : std::optional(part);
      return reduce(part->combiner(), {rewrite(part[0][0])},
                    [&](const Exprs& r) { return with_own_counters(substitute(part[1], part[0], r[0])); });
    })(expr);
  }

  /// What is computed only under a condition, or has a length that varies, stays a part of the formula.
  Expr with_reductions_as_nodes(Expr expr, const Exprs& counters) {
    return Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      if (!part->contains(Op::reduce) || part.is(Op::when)) return part;
      if (!part.is(Op::reduce)) return std::nullopt;
      Exprs reduced;
      Expr term = part;
      for (; term.is(Op::reduce) && term->combiner() == part->combiner(); term = term[1])
        reduced.push_back(term[0]);
      const auto has_plain_extent = [](Expr each) {
        return is_size_formula(each[0]) && each[0]->bounds.low >= 0;
      };
      if (term->contains(Op::reduce) || !std::ranges::all_of(reduced, has_plain_extent)) return part;
      const Exprs kept = those_of(counters, [&](Expr each) { return depends_on(term, each); });
      if (const auto product = part->combiner() == Op::add ? as_product(term, kept, reduced) : std::nullopt)
        return product;
      const Value terms = tensor_of(term, concatenated(kept, reduced));
      return reshape(reduce(part->combiner(), terms, axes_from(terms, std::ssize(kept))),
                     extents_of(kept))(kept);
    })(expr);
  }

  /// A sum of products is a matrix product if each factor has counters that the other lacks.
  std::optional<Expr> as_product(Expr term, const Exprs& kept, const Exprs& reduced) {
    if (!term.is(Op::mul) || term.dtype() != DType::float32) return std::nullopt;
    const auto only_in = [&](Expr factor) {
      return those_of(kept,
                      [&](Expr each) { return !depends_on(factor == term[0] ? term[1] : term[0], each); });
    };
    Expr left = term[0];
    Expr right = term[1];
    if (!kept.empty() && !depends_on(right, kept.back()))
      std::swap(left, right);  // the last axis should be the columns
    const Exprs rows = only_in(left);
    const Exprs columns = only_in(right);
    if (rows.empty() || columns.empty()) return std::nullopt;
    const Exprs batch =
        those_of(kept, [&](Expr each) { return depends_on(left, each) && depends_on(right, each); });

    const auto as_matrices = [&](Expr factor, const Exprs& down, const Exprs& across) {
      return reshape(tensor_of(factor, concatenated(concatenated(batch, down), across)),
                     concatenated(extents_of(batch),
                                  {element_count(extents_of(down)), element_count(extents_of(across))}));
    };
    const Value left_matrices = as_matrices(left, rows, reduced);
    const Exprs all = concatenated(concatenated(batch, rows), columns);
    return reshape(matmul(left_matrices, as_matrices(right, reduced, columns)), extents_of(all))(all);
  }

  Builder& graph_;
};

}  // namespace

Value define_line(const TensorLine& line, const Values& tensors, Builder& graph) {
  const Expr element = Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
    if (!part.is(Op::element)) return std::nullopt;
    return tensors[part->payload.integer](rewrite(part->operands));
  })(line.element);
  return LineBuilder(graph).tensor_of(element, line.counters);
}

Values define_by_lines(const TensorLines& lines, const Signature& signature) {
  Values tensors;
  for (const Signature::Tensor& input : signature.inputs) tensors.push_back(input.value);
  Values outputs(signature.outputs.size());
  for (const TensorLine& line : lines) {
    tensors.push_back(define_line(line, tensors, signature.graph));
    if (line.output) outputs[*line.output] = tensors.back();
  }
  return outputs;
}

}  // namespace ingot
