// The fields of a primitive by name, for its text.
#pragma once

#include <variant>

#include "compiler/ir/graph/primitive.hpp"

namespace ingot {

/// Leaves out a Map's formula, which follows from the definition, and what a Routine or External calls.
void for_each_field(auto& primitive, auto visit) {
  const auto visit_all = [&](auto& kind) {
    if constexpr (requires { kind.axis; }) visit("axis", kind.axis);
    if constexpr (requires { kind.block_size; }) visit("block_size", kind.block_size);
    if constexpr (requires { kind.order; }) visit("order", kind.order);
    if constexpr (requires { kind.starts; }) visit("starts", kind.starts);
    if constexpr (requires { kind.steps; }) visit("steps", kind.steps);
    if constexpr (requires { kind.cleared_to; }) visit("cleared_to", kind.cleared_to);
    if constexpr (requires { kind.wraps; }) visit("wraps", kind.wraps);
    if constexpr (requires { kind.combiner; }) visit("combiner", kind.combiner);
    if constexpr (requires { kind.axes; }) visit("axes", kind.axes);
    if constexpr (requires { kind.window; }) visit("window", kind.window);
    if constexpr (requires { kind.groups; }) visit("groups", kind.groups);
    if constexpr (requires { kind.bits; }) visit("bits", kind.bits);
    if constexpr (requires { kind.block; }) visit("block", kind.block);
    if constexpr (requires { kind.allows_int8; }) visit("allows_int8", kind.allows_int8);
    if constexpr (requires { kind.condition; }) visit("condition", kind.condition);
    if constexpr (requires { kind.message; }) visit("message", kind.message);
    if constexpr (requires { kind.size; }) visit("size", kind.size);
    if constexpr (requires { kind.sizes; }) visit("sizes", kind.sizes);
    if constexpr (requires { kind.values; }) visit("values", kind.values);
    if constexpr (requires { kind.position; }) visit("position", kind.position);
    if constexpr (requires { kind.seed; }) visit("seed", kind.seed);
    if constexpr (requires { kind.offset; }) visit("offset", kind.offset);
  };
  std::visit(visit_all, primitive);
}

}  // namespace ingot
