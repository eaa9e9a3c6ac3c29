#include "compiler/plan/variants.hpp"

#include <cctype>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/plan/dispatch.hpp"
#include "compiler/plan/entry_plan.hpp"
#include "compiler/plan/interface.hpp"
#include "compiler/plan/program_passes.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/schedule/gpu/placement.hpp"

namespace ingot {
namespace {

std::string name_suffix_of(const Target& target) {
  std::string suffix = "_" + target.cpu;
  std::ranges::replace_if(suffix, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return suffix;
}

/// The constants that the steps read as they are, and maybe those that they read packed.
void add_weights(Weights& weights, const Version& version, bool with_packed, WeightOffsets& offsets) {
  const Graph& graph = version.graph;
  const auto add = [&](const PackedWeights& part) {
    if (!offsets.contains(part.key)) offsets[part.key] = weights.add(part.bytes, part.write);
  };
  if (graph.strings) add(string_table_of(graph));
  for (const Variant& variant : version.variants) {
    for (const Step& step : variant.program.steps) {
      for (const Touch touch : touches_of(step)) {
        if (graph[touch.value].constant) add(as_weights(graph, touch.value));
      }
      const auto* launch = std::get_if<Launch>(&step);
      if (launch == nullptr || !with_packed) continue;
      for (const Argument& argument : launch->call.arguments) {
        if (const auto* packed = std::get_if<PackedWeights>(&argument)) add(*packed);
      }
    }
  }
}

void note_key_parameters(const Program& program, KernelSet& set) {
  std::unordered_set<Expr> keys;
  for (const Step& step : program.steps) {
    if (const Node* node = node_of(step)) {
      if (const auto* draw = node->as<primitive::Draw>()) keys.insert(draw->size);
    } else if (const auto* launch = std::get_if<Launch>(&step)) {
      for (size_t i = 0; i < launch->call.sizes.size(); ++i) {
        if (keys.contains(launch->call.sizes[i]))
          set.key_parameters.emplace(set.kernels[launch->kernel].name, i);
      }
    }
  }
}

KernelSet take_kernels(std::vector<Version>& versions, size_t target) {
  Variant& last = versions.back().variants[target];
  KernelSet set{std::move(last.program.kernels), std::move(last.program.is_brief)};
  if (!last.target.gpu) return set;
  for (const Version& version : versions) note_key_parameters(version.variants[target].program, set);
  set.runtime_kernels =
      gpu::runtime_kernels(versions.back().graph, *last.target.gpu, !set.key_parameters.empty());
  return set;
}

}  // namespace

std::vector<Variant> schedule_variants(Graph& graph, const Fusion& fusion, const std::vector<Target>& targets,
                                       Scheduler& scheduler, ScheduleOptions options, const Version* before) {
  std::vector<Variant> variants;
  for (const Target& target : targets) {
    variants.push_back({target});
    if (targets.size() > 1) variants.back().program.name_suffix = name_suffix_of(target);
    if (before != nullptr)
      variants.back().program.inherit_kernels(before->variants[variants.size() - 1].program);
  }
  for (const Group& group : fusion.groups) {
    const Node& root = group.stages.front().root();
    std::vector<Call> calls = scheduler.calls_of(fusion, group, options);
    for (size_t i = 0; i < variants.size(); ++i) {
      if (root.is_plan_step()) variants[i].program.steps.emplace_back(&root);
      if (!calls.empty()) variants[i].program.add(std::move(calls[i]));
    }
  }
  for (Variant& variant : variants) {
    for (const Kernel& kernel : variant.program.kernels) refuse_over_capacity(kernel, variant.target);
    add_fault_records(graph, variant.program);
  }
  return variants;
}

Module build_module(std::vector<Version> versions, const CallerView& view,
                    const std::map<std::string, std::string>& dim_names) {
  Module module{.entries = {{"main"}}, .functions = external_function_names(versions.back().graph)};
  module.entries[0].interface = view.interface;
  std::vector<WeightOffsets> offsets(versions.size());
  for (size_t i = 0; i < versions.size(); ++i) add_weights(module.weights, versions[i], false, offsets[i]);
  module.weights.end_unpacked();
  for (size_t i = 0; i < versions.size(); ++i) add_weights(module.weights, versions[i], true, offsets[i]);

  for (size_t target = 0; target < versions.back().variants.size(); ++target) {
    const auto plan_of = [&](size_t i) {
      const Variant& variant = versions[i].variants[target];
      return plan_entry(versions[i].graph, variant.program, variant.memory, offsets[i], module.functions);
    };
    runtime::EntryPlan plan = plan_of(versions.size() - 1);
    apply_view(view, plan, module.weights);
    for (size_t i = versions.size() - 1; i-- > 0;) plan = dispatch(plan_of(i), plan);
    name_dimensions(plan, dim_names);
    module.entries[0].plans.push_back(std::move(plan));
    module.targets.push_back(versions.back().variants[target].target);
    module.kernel_sets.push_back(take_kernels(versions, target));
  }
  return module;
}

}  // namespace ingot
