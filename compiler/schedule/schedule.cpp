#include "compiler/schedule/schedule.hpp"

#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/cpu/image/templates.hpp"
#include "compiler/schedule/cpu/scalar/scalar.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/finishing/finishing.hpp"
#include "compiler/schedule/generic/generic.hpp"
#include "compiler/schedule/generic/tiled_map.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

/// Emits the group's code, and gives the name of the schedule that it took.
std::string emit(Lowering& lowering, const Group& group, ScheduleOptions options) {
  const Graph& graph = lowering.graph;
  const Stage& stage = group.stages.front();
  if (is_scalar(lowering.target)) return emit_scalar(lowering, stage, options.uses_templates);
  if (group.kind == Group::Kind::visibility) {
    emit_visibility(lowering, *group.form);
    return "visibility";
  }
  if (group.kind == Group::Kind::attention_merge) {
    emit_attention_merge(lowering, group);
    return "merge";
  }
  if (group.kind == Group::Kind::attention || group.form) {
    emit_attention(lowering, group);
    return "attention";
  }
  if (stage.root().is<primitive::Routine>()) return emit_algorithm(lowering, stage.root());
  if (group.kind == Group::Kind::expanded_depthwise) return emit_depthwise(lowering, group);
  if (options.uses_templates && is_wide_matmul(lowering.target, stage.root())) {
    emit_matmul(lowering, stage);
    return "matmul";
  }
  if (options.uses_templates && emit_sampling(lowering, stage)) return "sample";
  if (options.uses_templates && emit_filter(lowering, stage)) return "filter";
  if (!options.uses_templates || !is_heavy(stage.root())) {
    if (!emit_tiled_map(lowering, stage)) emit_loop_nest(lowering, stage);
    return stage.reduced.empty() ? "map" : "reduce";
  }
  if (emit_planar_conv(lowering, stage))
    return is_pointwise(graph, stage.root())   ? "pointwise"
           : is_depthwise(graph, stage.root()) ? "depthwise"
                                               : "conv";
  const bool is_integer = is_integer_product(stage.root());
  if (stage.root().is<primitive::MatMul>() || is_pointwise(graph, stage.root())) {
    if (auto name = emit_weight_only_matmul(lowering, stage, options.may_round_activations)) return *name;
    if (stage.root().is<primitive::MatMul>() && emit_hadamard(lowering, stage)) return "hadamard";
    if (emit_gated_pointwise(lowering, stage)) return "pointwise";
    is_integer ? emit_integer_matmul(lowering, stage) : emit_matmul(lowering, stage);
    return stage.root().is<primitive::MatMul>() ? "matmul" : "pointwise";
  }
  if (is_depthwise(graph, stage.root())) return emit_depthwise(lowering, group);
  if (options.uses_winograd && !lowering.target.prefers_size && emit_winograd(lowering, stage))
    return "winograd";
  emit_direct_conv(lowering, stage);
  return "conv";
}

}  // namespace

std::optional<Call> schedule(const Graph& graph, const Fusion& fusion, const Group& group,
                             const Target& target, ScheduleOptions options, const Settings& settings) {
  const Node& root = group.stages.front().root();
  if (root.is_plan_step() || is_assembled_in_place(graph, root)) return std::nullopt;
  Lowering lowering(graph, fusion, target, settings);
  if (root.is_custom_kernel()) {
    Call call = with_guards(lowering.plain_call(group.stages.front()), graph, options.is_checked);
    return fitted_to_target(std::move(call), target, options.is_plain);
  }
  const auto finished = [&](Call call) {
    return options.is_checked ? with_guards(std::move(call), graph, true) : std::move(call);
  };
  if (auto call =
          target.gpu ? gpu::schedule(graph, fusion, group, target, options, settings) : std::nullopt) {
    call = finished(std::move(*call));
    if (!options.is_checked || gpu::can_run(*call, *target.gpu)) return call;  // guards take an argument
  }
  const auto* routine = root.as<primitive::Routine>();
  const bool has_template =
      routine != nullptr && routine->algorithm && options.uses_templates && !is_scalar(target);
  if (options.is_plain || (routine != nullptr && !has_template))
    return finished(
        lowering.plain_call(group.stages.front(), options.widens_sums ? Sums::wide : Sums::plain));
  const std::string name = emit(lowering, group, options);
  return finished(lowering.finish(name, group, is_scalar(target) ? 0 : 4 * target.lanes));
}

}  // namespace ingot
