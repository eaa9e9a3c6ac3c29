// Checks on a node's operands and attributes that several families share. Each refuses a malformed node.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

Value float_input(const OnnxNode& node, size_t position);
Value integer_input(const OnnxNode& node, size_t position);
/// An input that holds one element, at any rank, as a scalar.
Value scalar_input(const OnnxNode& node, size_t position);

/// A list of integers that is the attribute `name` in older opsets and an input in newer ones.
std::optional<Exprs> find_list(const OnnxNode& node, std::string_view name, size_t position);
Exprs required_list(const OnnxNode& node, std::string_view name, size_t position);

/// For `require_shape`: any size will do.
inline const Expr any_size;

/// These give `x` back. Sizes are checked now or at run time.
Value require_shape(Value x, const Shape& shape, const std::string& what);
Value expect_rank(Value x, int64_t rank, std::string_view what);
void expect_type(Value x, DType dtype, std::string_view what);

/// Refuses `x` unless it broadcasts to `shape`, and leaves it as small as it is.
Value broadcastable(Value x, const Shape& shape, std::string_view what);
/// The one element of a tensor of any rank, as a scalar.
Value single(Value x, std::string_view what);
Value integers(Value x, std::string_view what);

/// For the attributes such as transA, which any value but 0 turns on.
inline bool transposes(const OnnxNode& node, std::string_view name) { return node.attr(name, 0) != 0; }
/// An attribute that must be at least 1.
int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback = {});
/// An enumeration that is given as a number, and is 0 by default.
int64_t attr_between(const OnnxNode& node, std::string_view name, int64_t least, int64_t most);
/// Which of `choices` a string attribute is. The first is the default.
size_t choice_index(const OnnxNode& node, std::string_view name,
                    std::initializer_list<std::string_view> choices);
/// The same, for an enumeration that lists the choices in order.
template <class Enum>
Enum choice_attr(const OnnxNode& node, std::string_view name,
                 std::initializer_list<std::string_view> choices) {
  return static_cast<Enum>(choice_index(node, name, choices));
}

}  // namespace ingot
