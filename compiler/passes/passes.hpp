// Graph-to-graph passes. Each is one loop over the nodes, in a file of its own. Those that remove or replace
// nodes say which.
#pragma once

#include "compiler/ir/graph/change.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// Makes each difference from a mean, and the sum of its squares, exact for a flat row.
void refine_means(Graph& graph);

/// Drops the nodes that no output or plan step needs, and frees the constants that nothing reads.
Changes remove_dead_nodes(Graph& graph);

/// Replaces nodes whose inputs are all constants by their results.
Changes fold_constants(Graph& graph);

/// Both of these, after a pass that has made `changes`. Gives those and its own.
Changes clean_up(Graph& graph, Changes changes);

/// Has products of dequantized values work on the integers, and keeps integers that are only moved, pooled or
/// joined from becoming floats on the way.
Changes use_integers(Graph& graph);

/// Leaves one multiply-add for each tensor of integers that goes into a Quantize.
Changes fold_scales(Graph& graph);

/// Moves a constant factor for each channel, such as a batch norm leaves, into the weights of the convolution
/// or matrix product before it.
Changes fold_batch_norms(Graph& graph);

/// Where a check of the inputs' sizes says how a broadcast of free sizes comes out, has shapes say so too.
void equate_sizes(Graph& graph);

/// Computes equal nodes once.
Changes merge_common_nodes(Graph& graph);

/// Turns products of one input by several constant matrices, such as Q, K and V, into one and slices of it.
Changes merge_matmuls(Graph& graph);

/// Gives each graph output a value of its own that a kernel writes. The plan depends on this.
void separate_outputs(Graph& graph);

/// Orders each value's axes in memory: channels last after a convolution, and otherwise as its input has
/// them, so that transposes and reshapes move nothing. What the caller, a routine or the plan reads stays
/// row-major.
void choose_layouts(Graph& graph);

/// Cuts long sums with few results into parts that run side by side, and a second sum over the parts. It
/// needs the layouts, and chooses them anew.
Changes split_reductions(Graph& graph, const Gpu& gpu);

/// Has the parts of a large concatenation written straight into it.
void embed_concat_parts(Graph& graph);

/// Moves checks of sizes as early as they can go, out of the way of fusion.
void hoist_size_checks(Graph& graph);

}  // namespace ingot
