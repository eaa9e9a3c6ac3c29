#include "compiler/ops/core/formula.hpp"

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/algorithm.hpp"
#include "compiler/ops/core/free_length.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A balanced tree of selects, so that its depth is logarithmic.
Expr choose(Expr position, const Exprs& elements, int64_t begin, int64_t end) {
  if (end - begin == 1) return elements[begin];
  const int64_t middle = (begin + end) / 2;
  return select(position < middle, choose(position, elements, begin, middle),
                choose(position, elements, middle, end));
}

/// Counters are named by how deep their reductions nest, so that equal definitions are identical.
class Nesting {
 public:
  Nesting() { ++depth(); }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth(); }

  static int& depth() {
    thread_local int open_reductions = 0;
    return open_reductions;
  }
};

/// Turns the sizes in `types` into dimensions.
Kernel kernel_that_fills(Builder& graph, std::vector<TensorType>& types,
                         const std::function<void(Code&, const Results&)>& write) {
  Code code;
  Results results;
  for (TensorType& type : types) {
    for (Expr& size : type.shape) size = graph.dimension(size);
    results.push_back({code.buffer("out", type.dtype, element_count(type.shape), Scope::output), type.shape});
  }
  write(code, results);
  return code.finish("routine");
}

}  // namespace

Value compute(Builder& graph, const Shape& shape, const Builder::Definition& element) {
  return graph.define(primitive::Formula{}, {}, shape, element);
}

Expr reduce(Op combiner, const Shape& extents, const Builder::Definition& term) {
  const Nesting nesting;
  Exprs indices;
  for (const Expr extent : extents) {
    indices.push_back(
        extent == 1 ? Expr(0) : counter(fmt::format("r.{}.{}", Nesting::depth(), indices.size()), extent));
  }
  Expr result = term(indices);
  for (size_t axis = indices.size(); axis-- > 0;) {
    if (indices[axis].is(Op::counter)) result = reduce_over(combiner, indices[axis], result);
  }
  return result;
}

Expr sum(Expr extent, const std::function<Expr(Expr)>& term) {
  return reduce(Op::add, {extent}, [&](const Exprs& i) { return term(i[0]); });
}

Expr guarded(Expr is_valid, Expr value, std::string message) {
  return check(is_valid, when(is_valid, value, 0), std::move(message));
}

Expr is_within(const Exprs& indices, const Shape& shape) {
  Expr result = true;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    result = result && indices[axis] >= 0 && indices[axis] < shape[axis];
  }
  return result;
}

Expr element_or_zero(Value x, const Exprs& indices) {
  return when(is_within(indices, x.shape()), x(indices), cast(x.dtype(), 0));
}

Exprs with_entry(Exprs exprs, int64_t axis, Expr entry) {
  exprs[axis] = entry;
  return exprs;
}

Value zeros(Builder& graph, DType dtype, const Shape& shape) { return literal(graph, dtype, shape, {}); }

Value iota(Builder& graph, Expr count) {
  return compute(graph, {count}, [](const Exprs& i) { return cast(DType::int64, i[0]); });
}

Value literal(Builder& graph, DType dtype, const Shape& shape, const Exprs& elements) {
  Exprs typed;
  for (const Expr value : elements) typed.push_back(cast(dtype, value));
  return compute(graph, shape, [&](const Exprs& i) {
    return typed.empty() ? cast(dtype, 0) : choose(flatten(i, shape), typed, 0, std::ssize(typed));
  });
}

Value scalar(Builder& graph, DType dtype, Expr value) { return literal(graph, dtype, {}, {value}); }

Exprs sizes_in(Value tensor) {
  // A declared length costs a file nothing, while each entry may cost a step of the plan.
  constexpr int64_t most_sizes = 256;
  const Expr length = element_count(tensor.shape());
  const auto count = tensor.builder().decided(length).as_integer();
  if (!count || *count > most_sizes) {
    const Error error(fmt::format("a list of sizes has shape [{}], but its length must be fixed and small",
                                  to_text(tensor.shape())),
                      "fix the model's free dimensions with --input-shapes, or that input with --bind");
    if (count) throw Error(error);
    throw FreeLength(error, length);
  }
  Exprs sizes;
  for (int64_t position = 0; position < *count; ++position) {
    sizes.push_back(tensor.builder().size_at(tensor, position));
  }
  return sizes;
}

Values routine(Builder& graph, std::vector<TensorType> types,
               const std::function<void(Code&, const Results&)>& write) {
  Kernel kernel = kernel_that_fills(graph, types, write);
  return graph.add_routine(std::move(kernel), types);
}

Values routine(const Algorithm& algorithm, const Values& operands, std::vector<TensorType> types,
               const std::function<void(Code&, const Results&)>& write) {
  Builder& graph = operands.front().builder();
  Kernel kernel = kernel_that_fills(graph, types, write);
  return graph.add_routine(std::move(kernel), types, operands, std::make_shared<Algorithm>(algorithm));
}

}  // namespace ingot
