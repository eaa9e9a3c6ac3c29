#include "compiler/onnx/operators/operands.hpp"

#include <algorithm>

#include "compiler/ops/formula.hpp"
#include "compiler/ops/movement.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Value float_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  if (!is_float(x.dtype())) refuse("input {} is {} where floats are needed", position, name_of(x.dtype()));
  return x;
}

Value integer_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  if (!is_integer(x.dtype()))
    refuse("input {} is {} where integers are needed", position, name_of(x.dtype()));
  return x;
}

Value scalar_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  const Expr count = element_count(x.shape());
  node.graph().require(eq(count, 1), "input {} has {} elements where one is needed", {position, count});
  return reshape(x, {});
}

std::optional<Exprs> find_list(const OnnxNode& node, std::string_view name, size_t position) {
  if (node.has_input(position)) return sizes_in(integer_input(node, position));
  auto numbers = node.find_attr<Ints>(name);
  if (!numbers) return std::nullopt;
  for (int64_t& number : *numbers) number = std::clamp(number, -largest_size, largest_size);
  return shape_of(*numbers);
}

Exprs required_list(const OnnxNode& node, std::string_view name, size_t position) {
  auto list = find_list(node, name, position);
  if (!list) refuse("{} is missing, as an attribute and as input {}", in_quotes(name), position);
  return std::move(*list);
}

void expect_rank(Value x, int64_t rank, std::string_view what) {
  if (x.rank() != rank) refuse("{} must have rank {}, not {}", what, rank, x.rank());
}

void expect_type(Value x, DType dtype, std::string_view what) {
  if (x.dtype() != dtype) refuse("{} must be {}, not {}", what, name_of(dtype), name_of(x.dtype()));
}

void require_shape(Value x, const Shape& shape, const std::string& what) {
  expect_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    x.builder().require(eq(x.dim(axis), shape[axis]), "axis {} of " + what + " must have size {}, not {}",
                        {axis, shape[axis], x.dim(axis)});
  }
}

}  // namespace ingot
