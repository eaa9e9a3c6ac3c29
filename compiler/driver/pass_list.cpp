#include "compiler/driver/pass_list.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/frontends/kernel_file/external_rules.hpp"
#include "compiler/passes/quantize/weights.hpp"

namespace ingot {
namespace {

/// For a pass that leaves each of the model's nodes its work.
template <void (*Run)(Graph&)>
Changes untold(Graph& graph) {
  Run(graph);
  return {};
}

constexpr auto in_order = std::to_array<Pass>({
    {"refine-means", 0, untold<refine_means>},
    {"remove-dead-nodes", 0, remove_dead_nodes},
    {.name = "use-integers", .level = 2, .run = use_integers, .is_for_cpu_only = true},
    {"fold-scales", 2, fold_scales},
    {"keep-weights-quantized", 1, keep_weights_quantized},
    {"fold-constants", 1, fold_constants},
    {.level = 1, .run_as_asked = keep_weights_half},
    {.level = 0, .run_as_asked = convert_weights},
    {"", 0, fold_set_up_inputs},
    {"equate-sizes", 1, untold<equate_sizes>},
    {"merge-common-nodes", 1, merge_common_nodes},
    {"fold-batch-norms", 2, fold_batch_norms},
    {.name = "merge-matmuls", .level = 3, .run = merge_matmuls, .is_tunable = true},
    {.name = "share-tables", .level = 2, .run_as_asked = share_tables},
    {"", 0, untold<separate_outputs>},
    {.name = "choose-layouts", .level = 2, .run = untold<choose_layouts>, .is_tunable = true},
    {.name = "split-reductions", .level = 2, .run_for_gpu = split_reductions, .is_tunable = true},
    {.name = "embed-concat-parts", .level = 2, .run = untold<embed_concat_parts>, .is_tunable = true},
    {"hoist-size-checks", 1, untold<hoist_size_checks>},
});

}  // namespace

std::span<const Pass> graph_passes() { return in_order; }

std::string why_off(std::initializer_list<Pass> passes, const CompileOptions& options) {
  for (const Pass& pass : passes) {
    if (options.opt_level < pass.level) return fmt::format("{} runs only from -O{}", pass.name, pass.level);
    if (!pass.is_on(options)) return fmt::format("{} is turned off by --disabled-pass", pass.name);
  }
  return {};
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : in_order) {
    if (!pass.name.empty()) names.emplace_back(pass.name);
  }
  for (const Pass& pass : {fusing, chaining, templates, winograd, int8_activations})
    names.emplace_back(pass.name);
  return names;
}

}  // namespace ingot
