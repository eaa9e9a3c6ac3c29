// The schedules of a core without vectors. They run as one task, and need little scratch memory.
#pragma once

#include <string>

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// For a heavy node.
inline const MicroKernel& scalar_kernel(const Target& target, const Node& node) {
  return *micro_kernel_for(target, is_float(node.definition.dtype()) ? DType::float32 : DType::int8);
}

/// A matrix product or a convolution, of floats or bytes, by constant weights. Gives false for any other.
bool emit_scalar_product(Lowering& lowering, const Stage& stage);

/// A convolution whose groups have one channel each. Gives false if its window is free or sparse.
bool emit_scalar_depthwise(Lowering& lowering, const Stage& stage);

/// One of those or a loop nest, for any stage but a routine. Gives the kernel's name.
std::string emit_scalar(Lowering& lowering, const Stage& stage, bool uses_templates);

}  // namespace ingot
