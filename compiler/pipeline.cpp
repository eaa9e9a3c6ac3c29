#include "compiler/pipeline.hpp"

#include <algorithm>
#include <array>

#include "compiler/artifact/fault_records.hpp"
#include "compiler/artifact/guard_zones.hpp"
#include "compiler/artifact/library_file.hpp"
#include "compiler/artifact/memory_check.hpp"
#include "compiler/artifact/pair.hpp"
#include "compiler/artifact/transfers.hpp"
#include "compiler/codegen/gpu_code.hpp"
#include "compiler/codegen/link.hpp"
#include "compiler/codegen/machine.hpp"
#include "compiler/codegen/objects.hpp"
#include "compiler/custom/external_rules.hpp"
#include "compiler/explain/explain.hpp"
#include "compiler/graph/external_function.hpp"
#include "compiler/graph/print.hpp"
#include "compiler/graph/verify.hpp"
#include "compiler/loop/print.hpp"
#include "compiler/onnx/importer.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/schedule.hpp"
#include "compiler/stages.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// An optimisation, and the lowest -O level at which it runs.
struct Pass {
  std::string_view name;
  int level = 0;
  Changes (*run)(Graph&) = nullptr;
  Changes (*run_for_gpu)(Graph&, const Gpu&) = nullptr;
};

/// For a pass that leaves each of the model's nodes its work.
template <void (*Run)(Graph&)>
Changes untold(Graph& graph) {
  Run(graph);
  return {};
}

constexpr auto graph_passes = std::to_array<Pass>({
    {"remove-dead-nodes", 0, remove_dead_nodes},
    {"fold-constants", 1, fold_constants},
    {"", 0, fold_set_up_inputs},
    {"merge-common-nodes", 1, merge_common_nodes},
    {"fold-batch-norms", 2, fold_batch_norms},
    {"merge-matmuls", 3, merge_matmuls},
    {"", 0, untold<separate_outputs>},
    {"choose-layouts", 2, untold<choose_layouts>},
    {"split-reductions", 2, nullptr, split_reductions},
    {"embed-concat-parts", 2, untold<embed_concat_parts>},
    {"hoist-size-checks", 1, untold<hoist_size_checks>},
});
constexpr Pass fusing{"fuse", 1};
constexpr Pass templates{"templates", 2};
constexpr Pass chaining{"chain-stages", 3};
constexpr Pass winograd{"winograd", 3};

bool is_on(const Pass& pass, const CompileOptions& options) {
  return options.opt_level >= pass.level && !options.disabled_passes.contains(std::string(pass.name));
}

/// Empty if they are all on.
std::string why_off(std::initializer_list<Pass> passes, const CompileOptions& options) {
  for (const Pass& pass : passes) {
    if (options.opt_level < pass.level) return fmt::format("{} runs only from -O{}", pass.name, pass.level);
    if (!is_on(pass, options)) return fmt::format("{} is turned off by --disabled-pass", pass.name);
  }
  return {};
}

Graph optimized_graph(const std::string& model_path, const Target& target, const CompileOptions& options,
                      Stages& stages, Decisions& decisions) {
  Graph graph;
  const auto run = [&](std::string_view name, const auto& change) {
    stages.run(name.empty() ? "prepare" : name, [&] {
      change(graph);
      verify(graph);
    });
    if (options.print_ir_after.contains(std::string(name))) {
      options.print_ir(std::string(name), to_text(graph));
    }
  };
  run("import", [&](Graph& empty) {
    empty = import_model(model_path, options.import,
                         read_kernel_files(options.kernel_files, {target, options.opt_level > 0}),
                         options.explained_nodes.empty() ? nullptr : &decisions.import);
    check_handles(empty);
  });
  for (const Pass& pass : graph_passes) {
    if (!is_on(pass, options)) continue;
    if (pass.run == nullptr && !target.gpu) continue;
    run(pass.name, [&](Graph& old) {
      decisions.passes.push_back(
          {std::string(pass.name), pass.run != nullptr ? pass.run(old) : pass.run_for_gpu(old, *target.gpu)});
    });
  }
  if (options.is_checked) run("", copy_external_outputs);
  return graph;
}

Fusion fused(const Graph& graph, const Target& target, const CompileOptions& options, Stages& stages,
             Decisions& decisions) {
  decisions.without_fusing = why_off({fusing}, options);
  decisions.without_chaining = why_off({chaining, fusing, templates}, options);
  Fusion fusion = stages.run(fusing.name, [&] {
    return is_on(fusing, options) ? fuse(graph, decisions.obstacles) : without_fusion(graph);
  });
  if (decisions.without_chaining.empty()) {
    const auto has_template = [&](const Group& chain) {
      return !target.gpu || gpu::takes_chain(graph, fusion, chain, target);
    };
    stages.run(chaining.name, [&] { chain_stages(graph, fusion, has_template, decisions.obstacles); });
  }
  for (const Pass& pass : {fusing, chaining}) {
    if (options.print_ir_after.contains(std::string(pass.name))) {
      options.print_ir(std::string(pass.name), to_text(graph, fusion));
    }
  }
  return fusion;
}

Program scheduled(const Graph& graph, const Fusion& fusion, const Target& target,
                  const CompileOptions& options, Stages& stages) {
  const ScheduleOptions choices{options.opt_level == 0, is_on(templates, options), is_on(winograd, options),
                                options.is_checked};
  return stages.run("schedule", [&] {
    Program program;
    for (const Group& group : fusion.groups) {
      const Node& root = group.stages.front().root();
      if (root.is_plan_step()) program.steps.emplace_back(&root);
      if (auto call = schedule(graph, fusion, group, target, choices)) program.add(std::move(*call));
    }
    for (const Kernel& kernel : program.kernels) refuse_over_capacity(kernel, target);
    return program;
  });
}

std::string loop_text(const Program& program) {
  return join(program.kernels, "\n", [](const Kernel& kernel) { return to_text(kernel); });
}

}  // namespace

CompileReport compile(const std::string& model_path, const std::string& prefix,
                      const CompileOptions& options) try {
  CompileReport report{.files = {prefix + ".so", prefix + ".json"}};
  Stages stages(report.times);
  const auto dump = [&](const std::string& kind, const auto& text) {
    if (options.dump_code.contains(kind)) write_file(report.files.emplace_back(prefix + "." + kind), text());
  };

  const Target target = parse_target(options.target);
  Decisions decisions;
  Graph graph = optimized_graph(model_path, target, options, stages, decisions);
  check_names(options.explained_nodes, graph, decisions);
  dump("graph", [&] { return to_text(graph); });
  const Fusion fusion = fused(graph, target, options, stages, decisions);
  Program program = scheduled(graph, fusion, target, options, stages);
  decisions.scheduled_kernels = program.kernels.size();
  add_fault_records(graph, program);
  if (target.gpu) stages.run("plan-transfers", [&] { plan_transfers(graph, program); });
  if (options.is_checked) stages.run("guard-zones", [&] { add_poison_and_guard_zones(graph, program); });
  if (!options.explained_nodes.empty()) {
    stages.run("explain", [&] {
      report.explanations = explain(options.explained_nodes, graph, fusion, program, decisions);
    });
  }
  dump("loop", [&] { return loop_text(program); });
  for (const Pass& pass : {templates, winograd}) {
    if (options.print_ir_after.contains(std::string(pass.name))) {
      options.print_ir(std::string(pass.name), loop_text(program));
    }
  }
  const MemoryPlan memory = stages.run("plan-memory", [&] { return plan_memory(graph, program); });
  stages.run("check-memory", [&] { check_memory(graph, program, memory); });
  const Weights weights(graph, program);
  const ObjectOptions object_options{options.opt_level > 0, options.dump_code.contains("ll"),
                                     options.dump_code.contains("asm"), program.is_brief,
                                     external_function_names(graph)};
  const GpuCode gpu_code = target.gpu ? stages.run("gpu-codegen",
                                                   [&] {
                                                     return compile_gpu_code(program.kernels, *target.gpu,
                                                                             object_options.keeps_llvm_text);
                                                   })
                                      : GpuCode();
  dump(gpu_code.language, [&] { return gpu_code.text; });
  const Objects objects = stages.run("codegen", [&] {
    return compile_objects(program.kernels, weights.bytes(), gpu_code.text, target, object_options);
  });
  dump("ll", [&] { return gpu_code.llvm_text.empty() ? objects.llvm_text : gpu_code.llvm_text; });
  dump("asm", [&] { return objects.assembly; });
  const std::string code = stages.run("link", [&] {
    return link_library(objects.files, target, weights_alignment(weights.bytes()),
                        {options.link_files, object_options.functions});
  });
  stages.run("write", [&] { write_pair(prefix, {graph, program, memory, weights, target, code}); });

  report.kernels = program.kernels.size();
  report.kernel_calls = std::ranges::count_if(
      program.steps, [](const auto& step) { return std::holds_alternative<Launch>(step); });
  report.arena_bytes = memory.arena_bytes + memory.gpu_arena_bytes;
  report.weight_bytes = weights.bytes();
  return report;
} catch (const Error& error) {
  throw error.within("cannot compile " + model_path);
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Pass& pass : graph_passes) {
    if (!pass.name.empty()) names.emplace_back(pass.name);
  }
  for (const Pass& pass : {fusing, chaining, templates, winograd}) names.emplace_back(pass.name);
  return names;
}

}  // namespace ingot
