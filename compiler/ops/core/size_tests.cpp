#include "compiler/ops/core/size_tests.hpp"

#include <algorithm>

#include "compiler/ir/expr/rounds.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/core/rows.hpp"

namespace ingot {
namespace {

/// Whether it is a size, or so small that rounding or clamping another number cannot change their order.
bool is_moderate(Expr number) {
  constexpr double largest = 0x1p24;
  if (!number.is(Op::constant)) return !number->contains(Op::element);
  return (abs(cast(DType::float64, number)) < largest) == true;
}

/// Whether `operation` gives the same on sizes as on the elements that it reads.
bool suits_sizes(Expr operation) {
  const auto is_plain = [](Expr operand) {
    return operand.is(Op::element) || !operand->contains(Op::element);
  };
  if (!std::ranges::all_of(operation->operands, is_plain)) return false;
  const DType dtype = operation.dtype();
  if (operation.is(Op::cast)) {
    return is_signed(operation[0].dtype()) && (dtype == DType::int64 || (is_float(dtype) && !is_half(dtype)));
  }
  if (operation.is(Op::lt) || operation.is(Op::le))
    return std::ranges::any_of(operation->operands, is_moderate);
  return dtype == DType::boolean && (operation.is(Op::bit_and) || operation.is(Op::bit_not));
}

/// The one element of `x`, in terms of sizes as far as it can be.
Expr in_sizes(Value x, int levels) {
  Builder& graph = x.builder();
  const Exprs first(x.rank(), 0);
  if (const std::optional<Expr> known = graph.known_element(x.id(), 0)) return *known;
  const Node* producer = levels > 0 ? producer_of(x) : nullptr;
  if (producer == nullptr || !producer->is<primitive::Map>() || !suits_sizes(producer->definition))
    return is_signed(x.dtype()) ? cast(x.dtype(), graph.size_at(x, 0)) : x(first);
  const Node node = *producer;  // reading a size adds nodes
  return instantiate(graph.graph(), node, node.definition, first,
                     [&](ValueId input, const Exprs&) { return in_sizes({graph, input}, levels - 1); });
}

/// Restates each comparison of a counter in float32 as one of integers, which the run checks it to be.
Expr with_exact_counters(Builder& graph, Expr test) {
  constexpr int64_t first_rounded = 1 << 24;
  return Rewriter([&](Expr order, Rewriter&) -> std::optional<Expr> {
    if ((!order.is(Op::lt) && !order.is(Op::le)) || order[0].dtype() != DType::float32) return std::nullopt;
    Exprs sides;
    for (const Expr side : order->operands) {
      const std::optional<Expr> size = side.is(Op::cast) ? as_size_formula(side[0]) : std::nullopt;
      if (!size && !side.is(Op::constant)) return order;
      if (size && depends_on_round(*size)) {
        graph.require(-first_rounded < *size && *size < first_rounded,
                      "the loop compares its counter in float32, which cannot count past {}", {*size});
      }
      sides.push_back(cast(DType::float64, size.value_or(side)));
    }
    return make(order->op, sides);
  })(test);
}

}  // namespace

std::optional<Expr> as_test_of_sizes(Value flag) {
  constexpr int most_levels = 6;
  if (flag.dtype() != DType::boolean || element_count(flag.shape()) != 1) return std::nullopt;
  Builder& graph = flag.builder();
  const Builder::Checkpoint start = graph.checkpoint();
  const std::optional<Expr> test = as_size_formula(with_exact_counters(graph, in_sizes(flag, most_levels)));
  if (!test) graph.rewind(start);
  return test;
}

}  // namespace ingot
