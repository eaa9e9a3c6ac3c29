// Writes a nest into a kernel that is being built, for a caller that writes the body itself.
#pragma once

#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/nest/loop_nest.hpp"

namespace ingot::nest {

/// Writes all but the `kept` innermost loops. In those, `inside` gets the nest that is left.
void emit_outer(Code& code, LoopNest nest, size_t kept, const std::function<void(const LoopNest&)>& inside);

/// Writes all loops and guards. In those, `visit` gets the point.
void emit(Code& code, const LoopNest& nest, const std::function<void(const Exprs&)>& visit);

}  // namespace ingot::nest
