#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/positions.hpp"
#include "compiler/frontends/onnx/operators/scatter.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Value gather_entries(OnnxNode& node) { return gather(node.input(0), node.input(1), node.attr("axis", 0)); }

Value gathered(Value data, const Positions& positions) {
  return compute(data.builder(), positions.shape, [&](const Exprs& i) {
    const auto [indices, is_valid] = positions.at(i);
    return check(is_valid, when(is_valid, data(indices), 0), "an index is out of range");
  });
}

Value gather_elements(OnnxNode& node) {
  const Value data = node.input(0);
  return gathered(data, element_positions(data, integer_input(node, 1), node.attr("axis", 0)));
}

Value gather_nd(OnnxNode& node) {
  const Value data = node.input(0);
  return gathered(data, slice_positions(data, integer_input(node, 1), node.attr("batch_dims", 0)));
}

Value one_hot(OnnxNode& node) {
  const Value indices = node.input(0);
  const Value values = node.input(2);
  require_shape(values, {2}, "the values");
  const Expr depth = sizes_in(cast(DType::int64, scalar_input(node, 1)))[0];
  const int64_t axis = distinct_axes({node.attr("axis", -1)}, indices.rank() + 1)[0];
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  return compute(node.graph(), shape, [&](const Exprs& i) {
    const Expr hot = cast(
        DType::index, cast(DType::int64, indices(concatenated(part_of(i, 0, axis), part_of(i, axis + 1)))));
    const Expr counts_from_end = node.opset() >= 11 ? eq(hot, i[axis] - depth) : false;
    return select(eq(hot, i[axis]) || counts_from_end, values(1), values(0));
  });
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
    {"Gather", gather_entries, Halves::keep},
    {"GatherElements", gather_elements, Halves::keep},
    {"GatherND", gather_nd, Halves::keep},
    {"OneHot", one_hot, Halves::keep},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter, Halves::keep},
    {"Trilu", triangle, Halves::keep},
});

}  // namespace

OperatorFamily indexing_operators() { return {"Indexing", operators}; }

}  // namespace ingot
