// The graph's passes, and their order. Each is one loop over the nodes. Those that other passes call need no
// context.
#pragma once

#include <array>
#include <vector>

#include "compiler/passes/pass.hpp"

namespace ingot {

// simplify/

/// Makes each difference from a mean, and the sum of its squares, exact for a flat row.
Changes refine_means(Graph& graph, const PassContext&);

/// Drops the nodes that no output or plan step needs, and frees the constants that nothing reads.
Changes remove_dead_nodes(Graph& graph, const PassContext& = {});

/// Replaces nodes whose inputs are all constants by their results.
Changes fold_constants(Graph& graph, const PassContext& = {});

/// Both of these, after a pass that has made `changes`. Gives those and its own.
Changes clean_up(Graph& graph, Changes changes);

/// Computes the inputs of the external functions that run once. Refuses one that is not known at set-up.
Changes fold_set_up_inputs(Graph& graph, const PassContext&);

/// Where a check of the inputs' sizes says how a broadcast of free sizes comes out, has shapes say so too.
Changes equate_sizes(Graph& graph, const PassContext&);

/// Computes equal nodes once.
Changes merge_common_nodes(Graph& graph, const PassContext&);

/// Moves a constant factor for each channel, such as a batch norm leaves, into the weights of the convolution
/// or matrix product before it.
Changes fold_batch_norms(Graph& graph, const PassContext&);

/// Turns products of one input by several constant matrices, such as Q, K and V, into one and slices of it.
Changes merge_matmuls(Graph& graph, const PassContext&);

/// What the results of those products become when they are split into heads.
std::vector<ValueId> heads_of_merged_products(const Graph& graph);

/// Moves checks of sizes as early as they can go, out of the way of fusion.
Changes hoist_size_checks(Graph& graph, const PassContext&);

// loops/

/// Computes before a loop what each of its rounds would, and folds broadcasts that are weights in a loop.
Changes hoist_invariants(Graph& graph, const PassContext&);

/// Multiplies the rows that a loop's counter picks by an invariant matrix for all rounds at once.
Changes project_inputs(Graph& graph, const PassContext& context);

// quantize/

/// Has products of dequantized values work on the integers, and keeps integers that are only moved, pooled or
/// joined from becoming floats on the way.
Changes use_integers(Graph& graph, const PassContext&);

/// Leaves one multiply-add for each tensor of integers that goes into a Quantize.
Changes fold_scales(Graph& graph, const PassContext&);

/// Turns each Dequantize of constant weights into a QuantizedMatrix, which folding leaves alone.
Changes keep_weights_quantized(Graph& graph, const PassContext& = {});

/// Gives weights that folding has widened, or has made of widened ones, their 16-bit type back.
Changes keep_weights_half(Graph& graph, const PassContext& context);

/// Hands the products of float weights to `context.quantizer`, if there is one.
Changes quantize_products(Graph& graph, const PassContext& context);

/// Rounds the float weights of products, convolutions and lookups to `context.weights`.
Changes convert_weights(Graph& graph, const PassContext& context);

/// Stores each table that a product also reads once, as the product's kernel wants it, and so too each of
/// `context.shared_matrices`. Nothing may be folded afterwards.
Changes share_tables(Graph& graph, const PassContext& context);

/// The fingerprints of the matrices that one of these graphs multiplies by, and another reads too.
std::set<uint64_t> find_shared_matrices(std::span<const Graph* const> graphs);
/// The same for a matrix and its transpose, if `column_axis` follows. Others may share it, to no harm.
uint64_t fingerprint_of(const Tensor& matrix, int64_t column_axis);

// skip/

/// Where only a slice or a gather reads a value, computes just those rows, as far back as nodes are row-wise.
Changes skip_unread_rows(Graph& graph, const PassContext& context);

// padding/

/// Gives each output that has the tokens of `context.padding_mask` zeros where that is 0.
Changes zero_padding(Graph& graph, const PassContext& context);

/// Leaves the tokens that can reach no output out of all row-wise nodes. Each run finds out which they are.
/// With `context.padding_mask`, refuses a graph in which padding may reach an output.
Changes skip_padding(Graph& graph, const PassContext& context);

// layout/

/// Makes the outputs of `context.caches` continue their inputs in place: see Cache. The node that adds to the
/// input becomes a routine that writes only the new entries, and its readers get a slice of the cache's
/// memory. It may be in an arm of an If, and then assigns that memory to the output. Any other arm replaces
/// the cache.
Changes bind_caches(Graph& graph, const PassContext& context);

/// Has a group norm of an image whose channels are last work on the image itself, so that they stay last.
Changes split_group_norms(Graph& graph, const PassContext&);

/// Gives each graph output a value of its own that the run writes. The plan depends on this.
Changes separate_outputs(Graph& graph, const PassContext&);

/// Orders each value's axes in memory: channels last after a convolution, and otherwise as its input has
/// them, so that transposes and reshapes move nothing. What the caller, a routine or the plan reads stays
/// row-major.
Changes choose_layouts(Graph& graph, const PassContext& = {});

/// Cuts the depth of a product by constant weights into parts, if it has too few results for many threads.
/// It is the first pass that needs `context.shared_matrices`, which it leaves whole.
Changes split_products(Graph& graph, const PassContext& context);

/// Has a sum over the image of a depthwise convolution's result take each row first.
Changes split_pools(Graph& graph, const PassContext&);

/// Cuts long sums with few results into parts that run side by side, and a second sum over the parts. It
/// needs the layouts, and chooses them anew.
Changes split_reductions(Graph& graph, const PassContext& context);

/// Has the parts of a large concatenation written straight into it.
Changes embed_concat_parts(Graph& graph, const PassContext&);

/// Has a routine that changes a few elements of a copy, as a scatter does, find them in its output already.
Changes update_in_place(Graph& graph, const PassContext&);

/// The caller's tensors have no guard zones. So under --checked, an external function writes an output of the
/// model to a value that has them, and a kernel copies it out.
Changes copy_external_outputs(Graph& graph, const PassContext& context);

/// What graph_passes() gives.
inline constexpr auto pass_table = [] {
  using enum Pass::Need;
  using enum Pass::Devices;
  using enum Pass::Aim;
  return std::to_array<Pass>({
      {"bind-caches", bind_caches, 0, required},
      {"refine-means", refine_means, 0},
      {"remove-dead-nodes", remove_dead_nodes, 0},
      {"use-integers", use_integers, 2},
      {"fold-scales", fold_scales, 2},
      {"keep-weights-quantized", keep_weights_quantized, 1},
      {"fold-constants", fold_constants, 1},
      {"hoist-invariants", hoist_invariants, 1},
      {"project-inputs", project_inputs, 2, optional, all, width_for_memory},
      {"keep-weights-half", keep_weights_half, 1},
      {"quantize-products", quantize_products, 0, required},
      {"convert-weights", convert_weights, 0, required},
      {"fold-set-up-inputs", fold_set_up_inputs, 0, required},
      {"equate-sizes", equate_sizes, 1},
      {"zero-padding", zero_padding, 0, required},
      {"merge-common-nodes", merge_common_nodes, 1},
      {"split-group-norms", split_group_norms, 2, optional, cpu, width},
      {"fold-batch-norms", fold_batch_norms, 2},
      {"skip-unread-rows", skip_unread_rows, 2},
      {"merge-matmuls", merge_matmuls, 3, tunable, all, width},
      {"skip-padding", skip_padding, 2},
      {"split-products", split_products, 3, tunable, cpu, width_for_memory},
      {"split-pools", split_pools, 3, optional, cpu, width},
      {"share-tables", share_tables, 2},
      {"separate-outputs", separate_outputs, 0, required},
      {"choose-layouts", choose_layouts, 2, tunable},
      {"split-reductions", split_reductions, 2, tunable, all, width},
      {"embed-concat-parts", embed_concat_parts, 2, tunable},
      {"update-in-place", update_in_place, 2, optional, cpu},
      {"hoist-size-checks", hoist_size_checks, 1},
      {"copy-external-outputs", copy_external_outputs, 0, required},
  });
}();

}  // namespace ingot
