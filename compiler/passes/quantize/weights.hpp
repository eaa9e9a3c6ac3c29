// The passes that decide how weights are stored (docs/weights.md).
#pragma once

#include "compiler/driver/pipeline.hpp"
#include "compiler/ir/graph/change.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Turns each Dequantize of constant weights into an Unpack, which folding leaves alone.
Changes keep_weights_quantized(Graph& graph);

/// Gives weights that folding has widened, or has made of widened ones, their 16-bit type back.
Changes keep_weights_half(Graph& graph, const CompileOptions& options, const Target& target);

/// Rounds the float weights of products, convolutions and lookups as the options ask.
Changes convert_weights(Graph& graph, const CompileOptions& options, const Target& target);

/// Where a product's weights equal a lookup's table of floats, or its transpose, has both read the table.
void tie_tables(Graph& graph);

/// Stores each table that a product also reads once, as the product's kernel wants it. Nothing may be folded
/// afterwards.
Changes share_tables(Graph& graph, const CompileOptions& options, const Target& target);

}  // namespace ingot
