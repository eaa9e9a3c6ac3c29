// Graph-to-graph passes. Each is one loop over the nodes, in a file of its own.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Drops the nodes that no output or plan step needs, and frees the constants that nothing reads.
void remove_dead_nodes(Graph& graph);

/// Replaces nodes whose inputs are all constants by their results.
void fold_constants(Graph& graph);

/// Moves a constant factor for each channel, such as a batch norm leaves, into the weights of the convolution
/// or matrix product before it.
void fold_batch_norms(Graph& graph);

/// Computes equal nodes once.
void merge_common_nodes(Graph& graph);

/// Turns products of one input by several constant matrices, such as Q, K and V, into one and slices of it.
void merge_matmuls(Graph& graph);

/// Gives each graph output a value of its own that a kernel writes. The plan depends on this.
void separate_outputs(Graph& graph);

/// Orders each value's axes in memory: channels last after a convolution, and otherwise as its input has
/// them, so that transposes and reshapes move nothing. What the caller, a routine or the plan reads stays
/// row-major.
void choose_layouts(Graph& graph);

/// Cuts long sums with few results into parts that run side by side, and a second sum over the parts. It
/// needs the layouts, and chooses them anew.
void split_reductions(Graph& graph, const Gpu& gpu);

/// Has the parts of a large concatenation written straight into it.
void embed_concat_parts(Graph& graph);

/// Moves checks of sizes as early as they can go, out of the way of fusion.
void hoist_size_checks(Graph& graph);

}  // namespace ingot
