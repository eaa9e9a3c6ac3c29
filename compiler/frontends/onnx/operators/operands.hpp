// What every family of operators is written with: the basics of the library, and readers for the inputs and
// attributes that several families share. Each reader refuses a malformed node.
#pragma once

#include <initializer_list>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/nn/window.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

Value float_input(const OnnxNode& node, size_t position);
Value integer_input(const OnnxNode& node, size_t position);
/// An input that holds one element, at any rank, as a scalar.
Value scalar_input(const OnnxNode& node, size_t position);

/// A list of integers that is the attribute `name` in older opsets and an input in newer ones.
std::optional<Exprs> find_list(const OnnxNode& node, std::string_view name, size_t position);
Exprs required_list(const OnnxNode& node, std::string_view name, size_t position);

/// For the attributes such as transA, which any value but 0 turns on.
inline bool transposes(const OnnxNode& node, std::string_view name) { return node.attr(name, 0) != 0; }
/// An attribute that must be at least 1.
int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback = {});
/// The same, where 0 or its absence stands for none.
std::optional<int64_t> find_count(const OnnxNode& node, std::string_view name);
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
/// An attribute with `count` entries of at least `least`, which is also what they default to.
Ints axis_attr(const OnnxNode& node, std::string_view name, size_t count, int64_t least);

/// A window of size `kernel`, with the node's strides, dilations and padding.
WindowSpec window_attrs(const OnnxNode& node, const Shape& kernel);
/// The same for a pool, which states its size and may round up.
WindowSpec pooling_attrs(const OnnxNode& node);
/// The window's size, from `weights`. Refuses a kernel_shape attribute that disagrees.
Shape kernel_of(const OnnxNode& node, Value weights);
/// How Conv slides `weights` over `x`.
Window convolution_window(const OnnxNode& node, Value x, Value weights);

/// `x` plus the vector at input `position` along `axis`, if the node has that input.
Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis);
/// The input at `position` in the type of `x`, checked to broadcast to the shape of `x`.
Value parameter_for(Value x, const OnnxNode& node, size_t position);
/// `x` times that, plus the next input if the node has it.
Value scale_and_shift(Value x, const OnnxNode& node, size_t position);

}  // namespace ingot
