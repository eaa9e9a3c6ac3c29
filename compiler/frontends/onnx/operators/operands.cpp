#include "compiler/frontends/onnx/operators/operands.hpp"

#include <algorithm>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Value float_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  if (!is_float(x.dtype())) refuse("input {} is {} where floats are needed", position, name_of(x.dtype()));
  return x;
}

Value integer_input(const OnnxNode& node, size_t position) {
  return integers(node.input(position), fmt::format("input {}", position));
}

Value scalar_input(const OnnxNode& node, size_t position) {
  return single(node.input(position), fmt::format("input {}", position));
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

Value expect_rank(Value x, int64_t rank, std::string_view what) {
  if (x.rank() != rank) refuse("{} must have rank {}, not {}", what, rank, x.rank());
  return x;
}

void expect_type(Value x, DType dtype, std::string_view what) {
  if (x.dtype() != dtype) refuse("{} must be {}, not {}", what, name_of(dtype), name_of(x.dtype()));
}

Value require_shape(Value x, const Shape& shape, const std::string& what) {
  expect_rank(x, std::ssize(shape), what);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == any_size) continue;
    x.builder().require(eq(x.dim(axis), shape[axis]), "axis {} of " + what + " must have size {}, not {}",
                        {axis, shape[axis], x.dim(axis)});
  }
  return x;
}

Value broadcastable(Value x, const Shape& shape, std::string_view what) {
  if (x.rank() > std::ssize(shape)) {
    refuse("{} must have rank {} or less, not {}", what, shape.size(), x.rank());
  }
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    const Expr wanted = shape.end()[axis];
    x.builder().require(eq(x.dim(axis), wanted) || eq(x.dim(axis), 1),
                        fmt::format("the size {{}} of {} does not broadcast to {{}}", what),
                        {x.dim(axis), wanted});
  }
  return x;
}

Value single(Value x, std::string_view what) {
  const Expr count = element_count(x.shape());
  x.builder().require(eq(count, 1), fmt::format("{} must have one element, not {{}}", what), {count});
  return reshape(x, {});
}

Value integers(Value x, std::string_view what) {
  if (!is_integer(x.dtype())) refuse("{} must be integers, not {}", what, name_of(x.dtype()));
  return x;
}

int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t count = fallback ? node.attr(name, *fallback) : node.attr<int64_t>(name);
  if (count < 1 || count > INT32_MAX) refuse("{} is {}, but must be from 1 to {}", name, count, INT32_MAX);
  return count;
}

int64_t attr_between(const OnnxNode& node, std::string_view name, int64_t least, int64_t most) {
  const int64_t value = node.attr(name, 0);
  if (value < least || value > most) {
    refuse_malformed(fmt::format("{} is {}, but must be from {} to {}", name, value, least, most));
  }
  return value;
}

size_t choice_index(const OnnxNode& node, std::string_view name,
                    std::initializer_list<std::string_view> choices) {
  const auto given = node.find_attr<std::string>(name);
  if (!given) return 0;
  const auto* found = std::ranges::find(choices, *given);
  if (found == choices.end()) {
    refuse_malformed(
        fmt::format("{} is {}, but must be one of {}", name, in_quotes(*given), join(choices, ", ")));
  }
  return found - choices.begin();
}

}  // namespace ingot
