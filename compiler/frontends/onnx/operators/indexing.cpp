#include "compiler/ops/core/indexing.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {
namespace {

Value gather_entries(OnnxNode& node) { return gather(node.input(0), node.input(1), node.attr("axis", 0)); }

Value gather_elements(OnnxNode& node) {
  return gather(node.input(0),
                element_positions(node.input(0), integer_input(node, 1), node.attr("axis", 0)));
}

Value gather_nd(OnnxNode& node) {
  return gather(node.input(0),
                slice_positions(node.input(0), integer_input(node, 1), node.attr("batch_dims", 0)));
}

Value scatter(const OnnxNode& node, const Positions& positions) {
  return scatter(
      node.input(0), positions, node.input(2),
      choice_attr<ScatterReduction>(node, "reduction", {"none", "add", "mul", "min", "max", "mean"}));
}

Value scatter_elements(OnnxNode& node) {
  return scatter(node, element_positions(node.input(0), integer_input(node, 1), node.attr("axis", 0)));
}

Value scatter_nd(OnnxNode& node) {
  return scatter(node, slice_positions(node.input(0), integer_input(node, 1), 0));
}

Value tensor_scatter(OnnxNode& node) {
  return write_cache(node.input(0), node.input(1), node.has_input(2) ? integer_input(node, 2) : Value(),
                     node.attr("axis", -2), choice_index(node, "mode", {"linear", "circular"}) == 1);
}

Value one_hot(OnnxNode& node) {
  const Expr depth = sizes_in(cast(DType::int64, scalar_input(node, 1)))[0];
  return one_hot(node.input(0), depth, node.input(2), node.attr("axis", -1), node.opset() >= 11);
}

Value triangle(OnnxNode& node) {
  const Value x = node.input(0);
  if (x.rank() < 2) refuse("the input must have rank 2 or more, not {}", x.rank());
  const Expr diagonal = node.has_input(1) ? sizes_in(scalar_input(node, 1))[0] : 0;
  return compute(node.graph(), x.shape(), [&](const Exprs& i) {
    const Expr offset = i[x.rank() - 1] - i[x.rank() - 2];
    return select(node.flag("upper", true) ? offset >= diagonal : offset <= diagonal, x(i), 0);
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"Gather", gather_entries, Halves::keep, moves_codes},
    {"GatherElements", gather_elements, Halves::keep, moves_codes},
    {"GatherND", gather_nd, Halves::keep, moves_codes},
    {"OneHot", one_hot, Halves::keep, CodeUse{{2, 2}}},
    {"Scatter", scatter_elements, Halves::widen, CodeUse{{0, 2}}},
    {"ScatterElements", scatter_elements, Halves::widen, CodeUse{{0, 2}}},
    {"ScatterND", scatter_nd, Halves::widen, CodeUse{{0, 2}}},
    {"TensorScatter", tensor_scatter, Halves::keep, CodeUse{{0, 1}}},
    {"Trilu", triangle, Halves::keep, moves_codes},
    {"com.microsoft.GatherND", gather_nd, Halves::keep, moves_codes},
    {"com.microsoft.Trilu", triangle, Halves::keep, moves_codes},
});

}  // namespace

OperatorFamily indexing_operators() { return {"Indexing", operators}; }

}  // namespace ingot
