#include "compiler/ops/core/elementwise.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ops/core/broadcast.hpp"
#include "compiler/support/error.hpp"

namespace ingot {

Value map(const Values& operands, const std::function<Expr(const Exprs&)>& formula) {
  Builder& graph = operands[0].builder();
  std::vector<Shape> shapes;
  Values inputs;
  Exprs arguments;
  for (const Value x : operands) {
    shapes.push_back(x.shape());
    // A known scalar becomes part of the formula.
    const auto known = element_count(x.shape()) == 1 ? graph.known_element(x.id(), 0) : std::nullopt;
    const auto slot = std::ranges::find(inputs, x.id(), &Value::id) - inputs.begin();
    if (!known && slot == std::ssize(inputs)) inputs.push_back(x);
    arguments.push_back(known ? *known : element(slot, x.dtype(), {}));
  }
  const Shape shape = broadcast_shapes(graph, shapes);
  const Expr body = formula(arguments);
  if (body.is(Op::element) && inputs[body->payload.integer].shape() == shape) {
    return inputs[body->payload.integer];
  }

  return graph.define(primitive::Map{body}, inputs, shape, [&](const Exprs& i) {
    return replacing(Op::element, [&](Expr argument) {
      const Value x = inputs[argument->payload.integer];
      return x(broadcast_indices(i, x.shape(), shape));
    })(body);
  });
}

Value map(Value x, const std::function<Expr(Expr)>& formula) {
  return map(Values{x}, [&](const Exprs& arguments) { return formula(arguments[0]); });
}

Value elementwise(Op op, const std::vector<Operand>& operands) {
  Values tensors;
  for (const Operand& operand : operands) {
    if (operand.tensor().defined()) tensors.push_back(operand.tensor());
  }
  invariant(!tensors.empty(), "one operand must be a tensor");
  const DType dtype = tensors.back().dtype();
  for (size_t i = op == Op::select ? 1 : 0; i < tensors.size(); ++i) {
    if (tensors[i].dtype() != dtype) {
      refuse("the operands' types differ: {} and {}", name_of(tensors[i].dtype()), name_of(dtype));
    }
  }

  return map(tensors, [&](const Exprs& arguments) {
    Exprs scalars;
    auto argument = arguments.begin();
    for (const Operand& operand : operands) {
      scalars.push_back(operand.tensor().defined() ? *argument++ : cast(dtype, operand.number()));
    }
    return make(op, scalars);
  });
}

Value cast(DType dtype, Value x) {
  return map(x, [&](Expr value) { return cast(dtype, value); });
}

Value where(Value condition, Operand if_true, Operand if_false) {
  if (condition.dtype() != DType::boolean) {
    refuse("a condition must be bool, not {}", name_of(condition.dtype()));
  }
  invariant(if_true.tensor().defined() || if_false.tensor().defined(),
            "one side must be a tensor, to give the type");
  return elementwise(Op::select, {condition, if_true, if_false});
}

Value sigmoid(Value x) {
  return map(x, [](Expr value) { return 1 / (1 + exp(-value)); });
}

}  // namespace ingot
