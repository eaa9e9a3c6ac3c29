#include "compiler/plan/variants.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>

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

KernelSet take_kernels(std::vector<LoweredEntry>& entries, size_t target) {
  Variant& last = entries.back().versions.back().variants[target];
  KernelSet set{std::move(last.program.kernels), std::move(last.program.is_brief)};
  if (!last.target.gpu) return set;
  for (const LoweredEntry& entry : entries) {
    for (const Version& version : entry.versions) note_key_parameters(version.variants[target].program, set);
  }
  for (const LoweredEntry& entry : entries) {
    for (Kernel& kernel :
         gpu::runtime_kernels(entry.versions.back().graph, *last.target.gpu, !set.key_parameters.empty())) {
      if (std::ranges::count(set.runtime_kernels, kernel.name, &Kernel::name) == 0)
        set.runtime_kernels.push_back(std::move(kernel));
    }
  }
  return set;
}

std::vector<std::string> function_names(const std::vector<LoweredEntry>& entries) {
  std::set<std::string> names;
  for (const LoweredEntry& entry : entries)
    std::ranges::move(external_function_names(entry.versions.back().graph),
                      std::inserter(names, names.end()));
  return {names.begin(), names.end()};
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

Module build_module(std::vector<LoweredEntry> entries) {
  Module module{.functions = function_names(entries)};
  std::map<const Version*, WeightOffsets> offsets;
  for (const bool with_packed : {false, true}) {
    for (const LoweredEntry& entry : entries) {
      for (const Version& version : entry.versions)
        add_weights(module.weights, version, with_packed, offsets[&version]);
    }
    if (!with_packed) module.weights.end_unpacked();
  }

  for (const Variant& variant : entries[0].versions[0].variants) module.targets.push_back(variant.target);
  for (const auto& [name, versions, view, dim_names] : entries) {
    module.entries.push_back({.name = name, .interface = view.interface});
    for (size_t target = 0; target < module.targets.size(); ++target) {
      const auto plan_of = [&](const Version& version) {
        const Variant& variant = version.variants[target];
        return plan_entry(version.graph, variant.program, variant.memory, offsets[&version],
                          module.functions);
      };
      runtime::EntryPlan plan = plan_of(versions.back());
      apply_view(view, plan, module.weights);
      for (size_t i = versions.size() - 1; i-- > 0;) plan = dispatch(plan_of(versions[i]), plan);
      name_dimensions(plan, dim_names);
      module.entries.back().plans.push_back(std::move(plan));
    }
  }
  for (size_t target = 0; target < module.targets.size(); ++target)
    module.kernel_sets.push_back(take_kernels(entries, target));
  return module;
}

}  // namespace ingot
