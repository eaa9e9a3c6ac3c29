#include <array>

#include "compiler/passes/passes.hpp"

namespace ingot {
namespace {

using enum Pass::Need;
using enum Pass::Devices;

constexpr auto in_order = std::to_array<Pass>({
    {"bind-caches", bind_caches, 0, required},
    {"refine-means", refine_means, 0},
    {"remove-dead-nodes", remove_dead_nodes, 0},
    {"use-integers", use_integers, 2, optional, cpu},
    {"fold-scales", fold_scales, 2},
    {"keep-weights-quantized", keep_weights_quantized, 1},
    {"fold-constants", fold_constants, 1},
    {"keep-weights-half", keep_weights_half, 1},
    {"convert-weights", convert_weights, 0, required},
    {"fold-set-up-inputs", fold_set_up_inputs, 0, required},
    {"equate-sizes", equate_sizes, 1},
    {"merge-common-nodes", merge_common_nodes, 1},
    {"fold-batch-norms", fold_batch_norms, 2},
    {"merge-matmuls", merge_matmuls, 3, tunable},
    {"share-tables", share_tables, 2},
    {"separate-outputs", separate_outputs, 0, required},
    {"choose-layouts", choose_layouts, 2, tunable},
    {"split-reductions", split_reductions, 2, tunable, gpu},
    {"embed-concat-parts", embed_concat_parts, 2, tunable},
    {"hoist-size-checks", hoist_size_checks, 1},
    {"copy-external-outputs", copy_external_outputs, 0, required},
});

}  // namespace

std::span<const Pass> graph_passes() { return in_order; }

}  // namespace ingot
