// The templates for heavy stages, and for routines that have an algorithm. The former take their inlined
// producers as a prologue and their members as an epilogue, and their parameters from the cost model.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Of a heavy node: whether it sums bytes.
inline bool is_integer_product(const Node& node) { return node.definition.dtype() == DType::int32; }

/// Whether the node is a matrix product of float64 or of wide integers, for which there is a micro-kernel.
bool is_wide_matmul(const Target& target, const Node& node);

/// A matrix product, or a pointwise convolution.
void emit_matmul(Lowering& lowering, const Stage& stage);

/// The same, if it multiplies by a Hadamard matrix. Emits nothing and gives false otherwise.
bool emit_hadamard(Lowering& lowering, const Stage& stage);

/// The same, if only its weights are quantized, in a way that has a template. Gives the kernel's name.
/// `may_round` lets it round the other operand to int8 where the model allows that.
std::optional<std::string> emit_weight_only_matmul(Lowering& lowering, const Stage& stage, bool may_round);

/// A dense or grouped convolution of any rank.
void emit_conv(Lowering& lowering, const Stage& stage);

/// The same two for bytes, with exact int32 sums.
void emit_integer_matmul(Lowering& lowering, const Stage& stage);
void emit_integer_conv(Lowering& lowering, const Stage& stage);

/// A dense or grouped convolution of either type, which leaves out the taps in its padding. Emits nothing and
/// gives false if that does not apply, or would be slower.
bool emit_clipped_conv(Lowering& lowering, const Stage& stage);

/// Whichever of those three suits the convolution.
inline void emit_direct_conv(Lowering& lowering, const Stage& stage) {
  if (emit_clipped_conv(lowering, stage)) return;
  is_integer_product(stage.root()) ? emit_integer_conv(lowering, stage) : emit_conv(lowering, stage);
}

/// A convolution of floats whose result keeps its channels apart. Gives false for any other.
bool emit_planar_conv(Lowering& lowering, const Stage& stage);

/// A pointwise convolution of a large image times a factor for each channel. Gives false for any other.
bool emit_gated_pointwise(Lowering& lowering, const Stage& stage);

/// A depthwise convolution, with the rest of its chain. Gives the kernel's name.
std::string emit_depthwise(Lowering& lowering, const Group& group);
/// One that stands alone, and whose window is sparse.
void emit_sparse_depthwise(Lowering& lowering, const Stage& stage);

/// Emits nothing and gives false if the method does not apply, or would be slower or less accurate.
bool emit_winograd(Lowering& lowering, const Stage& stage);

void emit_attention(Lowering& lowering, const Group& group);
void emit_attention_merge(Lowering& lowering, const Group& group);

/// A routine that has an algorithm. Gives the kernel's name.
std::string emit_algorithm(Lowering& lowering, const Node& routine);

}  // namespace ingot
