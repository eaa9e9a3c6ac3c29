// Checks on a node's operands that several families share. Each refuses a malformed node.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "compiler/onnx/node.hpp"

namespace ingot {

Value float_input(const OnnxNode& node, size_t position);
Value integer_input(const OnnxNode& node, size_t position);
/// An input that holds one element, at any rank, as a scalar.
Value scalar_input(const OnnxNode& node, size_t position);

/// A list of integers that is the attribute `name` in older opsets and an input in newer ones.
std::optional<Exprs> find_list(const OnnxNode& node, std::string_view name, size_t position);
Exprs required_list(const OnnxNode& node, std::string_view name, size_t position);

void expect_rank(Value x, int64_t rank, std::string_view what);
void expect_type(Value x, DType dtype, std::string_view what);
/// Refuses another rank, and checks the sizes now or at run time.
void require_shape(Value x, const Shape& shape, const std::string& what);

}  // namespace ingot
