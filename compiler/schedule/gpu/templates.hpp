// The schedules for a GPU. CUDA and OpenCL share them; only the operations of a warp are CUDA's alone.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot::gpu {

/// Any stage without reductions along rows: a thread for each element, or for each short vector.
void emit_map(Lowering& lowering, const Stage& stage);

/// A stage with reductions: a team of threads for each row.
void emit_rows(Lowering& lowering, const Stage& stage);

/// A matrix product, or a pointwise convolution.
void emit_matmul(Lowering& lowering, const Stage& stage);

/// A dense or grouped convolution of any rank.
void emit_conv(Lowering& lowering, const Stage& stage);

/// A depthwise convolution whose window has a fixed size.
void emit_depthwise(Lowering& lowering, const Stage& stage);

/// A routine whose algorithm is a forest: a team of threads for each row.
void emit_forest(Lowering& lowering, const Node& node);

/// A chain that `takes_chain` has accepted.
void emit_attention(Lowering& lowering, const Group& group);

}  // namespace ingot::gpu
