#include "compiler/ops/core/size_tests.hpp"

#include <algorithm>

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

}  // namespace

std::optional<Expr> as_test_of_sizes(Value flag) {
  constexpr int most_levels = 6;
  if (flag.dtype() != DType::boolean || element_count(flag.shape()) != 1) return std::nullopt;
  Builder& graph = flag.builder();
  const Builder::Checkpoint start = graph.checkpoint();
  const std::optional<Expr> test = as_size_formula(in_sizes(flag, most_levels));
  if (!test) graph.rewind(start);
  return test;
}

}  // namespace ingot
