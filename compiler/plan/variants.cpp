#include "compiler/plan/variants.hpp"

#include <cctype>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/plan/entry_plan.hpp"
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

/// Every constant that a step reads.
WeightOffsets add_weights(Weights& weights, const Graph& graph, const std::vector<Variant>& variants) {
  WeightOffsets offsets;
  const auto add = [&](const PackedWeights& part) {
    if (!offsets.contains(part.key)) offsets[part.key] = weights.add(part.bytes, part.write);
  };
  if (graph.strings) add(string_table_of(graph));
  std::vector<const PackedWeights*> packings;
  for (const Variant& variant : variants) {
    for (const Step& step : variant.program.steps) {
      for (const Touch touch : touches_of(step)) {
        if (graph[touch.value].constant) add(as_weights(graph, touch.value));
      }
      const auto* launch = std::get_if<Launch>(&step);
      if (launch == nullptr) continue;
      for (const Argument& argument : launch->call.arguments) {
        if (const auto* packed = std::get_if<PackedWeights>(&argument)) packings.push_back(packed);
      }
    }
  }
  weights.end_unpacked();
  for (const PackedWeights* packed : packings) add(*packed);
  return offsets;
}

KernelSet take_kernels(Program& program, const Graph& graph, const std::optional<Gpu>& gpu) {
  KernelSet set{std::move(program.kernels), std::move(program.is_brief)};
  if (!gpu) return set;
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
  set.runtime_kernels = gpu::runtime_kernels(graph, *gpu, !set.key_parameters.empty());
  return set;
}

}  // namespace

std::vector<Variant> schedule_variants(Graph& graph, const Fusion& fusion, const std::vector<Target>& targets,
                                       Scheduler& scheduler, ScheduleOptions options) {
  std::vector<Variant> variants;
  for (const Target& target : targets) {
    variants.push_back({target});
    if (targets.size() > 1) variants.back().program.name_suffix = name_suffix_of(target);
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

Module build_module(const Graph& graph, std::vector<Variant> variants) {
  Module module{.entries = {{"main"}}, .functions = external_function_names(graph)};
  const WeightOffsets offsets = add_weights(module.weights, graph, variants);
  for (auto& [target, program, memory] : variants) {
    module.targets.push_back(target);
    module.entries[0].plans.push_back(plan_entry(graph, program, memory, offsets, module.functions));
    module.kernel_sets.push_back(take_kernels(program, graph, target.gpu));
  }
  return module;
}

}  // namespace ingot
