#include "compiler/driver/pipeline.hpp"

#include <filesystem>

#include "compiler/codegen/machine.hpp"
#include "compiler/driver/compile_log.hpp"
#include "compiler/fusion/attention/form.hpp"
#include "compiler/fusion/depthwise_chain.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/memory_check.hpp"
#include "compiler/plan/program_passes.hpp"
#include "compiler/plan/standalone/standalone.hpp"
#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/keys.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"
#include "compiler/target/request.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

/// Refuses the flags that the output format cannot honour.
void check_format(const CompileOptions& options, const Target& target) {
  if (!options.format.is_standalone) {
    if (target.system == System::linux_) return;
    throw Error("there is no runtime for " + target.triple + " to load a pair",
                "compile it with --emit static");
  }
  const auto refuse_if = [](bool is_asked, const std::string& what, const std::string& hint) {
    if (is_asked) throw Error("a standalone model cannot " + what, hint);
  };
  refuse_if(target.gpu.has_value(), "run on the GPU of the target " + in_quotes(options.target),
            "compile it as a pair");
  refuse_if(!options.caches.empty(), "keep a --cache", "without the flag, you pass each output back in");
  refuse_if(!options.import.overridable.empty(), "have an --overridable input", "its defaults are constants");
  refuse_if(!options.link_files.empty(), "--link external functions", "compile it as a pair");
}

ImportedModel import(const std::string& path, const Target& target, const CompileOptions& options,
                     Decisions& decisions) {
  const KernelFiles kernels =
      read_kernel_files(options.kernel_files, {target, options.optimizations.level > 0});
  ImportOptions wishes = options.import;
  wishes.is_standalone = options.format.is_standalone;
  ImportedModel model =
      import_model(path, wishes, kernels, options.explained_nodes.empty() ? nullptr : &decisions.import);
  for (const Graph& graph : model.versions) {
    check_handles(graph);
    verify(graph);
  }
  return model;
}

void chain(Graph& graph, Fusion& fusion, const Target& target, Scheduler& scheduler, Decisions& decisions) {
  const auto has_template = [&](const Group& stages) {
    if (is_scalar(target)) return false;
    return (!target.gpu || gpu::takes_chain(graph, fusion, stages, target)) &&
           scheduler.keeps_chain(fusion, stages);
  };
  chain_stages(graph, fusion, has_template, decisions.obstacles);
  chain_depthwise(graph, fusion, target, has_template, decisions.obstacles);
  plan_attention(graph, fusion, target.gpu);
}

PassContext pass_context(const CompileOptions& options, const Target& target, bool is_alone) {
  return {target,    options.weights,  options.caches, options.is_checked, options.padding_mask,
          !is_alone, options.quantizer};
}

bool runs(const Pass& pass, const Target& target, const CompileOptions& options) {
  return pass.serves(target) && options.optimizations.has({pass.name, pass.level});
}

ScheduleOptions schedule_options(const CompileOptions& options) {
  const Optimizations& optimizations = options.optimizations;
  return {optimizations.level == 0, optimizations.has(templates),        optimizations.has(winograd),
          options.is_checked,       optimizations.has(int8_activations), options.widens_sums};
}

ObjectOptions object_options(const CompileOptions& options) {
  return {options.optimizations.level > 0, options.dump_code.contains("ll"),
          options.dump_code.contains("asm"),
          options.optimizations.level == 0 && !options.format.is_standalone};
}

/// For -lower-to. The kernels are scheduled by now, and keep their tiles and vectors, which LLVM splits. So a
/// machine can test the schedules of a wider one.
void retarget(Module& module, const std::string& cpu) {
  if (cpu.empty()) return;
  std::vector<Target> plain =
      parse_targets("llvm -mtriple=" + module.targets.front().triple + " -mcpu=" + cpu);
  if (module.targets.size() > 1 || plain.size() > 1)
    refuse("-lower-to takes one CPU, and needs one in -mcpu");
  module.targets = std::move(plain);
}

/// From a graph to its kernels, and the memory for their tensors.
Version lower(Graph& graph, const std::vector<Target>& targets, const CompileOptions& options,
              Scheduler& scheduler, CompileLog& log, bool is_alone, const Version* before = nullptr) {
  const Optimizations& optimizations = options.optimizations;
  const size_t leader = leader_of(targets);
  const Target& target = targets[leader];  // that the graph is optimised for
  scheduler.begin(graph);

  const PassContext context = pass_context(options, target, is_alone);
  for (const Pass& pass : graph_passes()) {
    const std::string name(pass.name);
    if (!runs(pass, target, options)) continue;
    if (pass.need == Pass::Need::tunable && !scheduler.runs_pass(name)) continue;
    log.begin(name);
    log.decisions.passes.push_back({name, pass.run(graph, context)});
    verify(graph);
    log.after(graph);
  }
  log.after_passes(graph);

  log.begin(fusing.name);
  Fusion fusion = optimizations.has(fusing) ? fuse(graph, log.decisions.obstacles) : without_fusion(graph);
  log.after(graph, fusion);

  log.begin(chaining.name);
  if (log.decisions.without_chaining.empty()) chain(graph, fusion, target, scheduler, log.decisions);
  log.after(graph, fusion);

  log.begin("schedule");
  if (target.gpu) gpu::add_groups_for_few_rows(graph, fusion, schedule_options(options));
  std::vector<Variant> variants =
      schedule_variants(graph, fusion, targets, scheduler, schedule_options(options), before);
  log.decisions.scheduled_kernels = variants[leader].program.kernels.size();
  const bool keeps_copies = optimizations.level == 0 || options.is_checked;  // guard zones are per value
  const Renaming in_place = keeps_copies ? Renaming() : results_in_place(graph, variants[leader].program);
  for (Variant& variant : variants) {
    for (Step& step : variant.program.steps) rename_values(in_place, step, graph);
    if (target.gpu) plan_transfers(graph, variant.program);
    if (options.is_checked) add_poison_and_guard_zones(graph, variant.program);
  }
  log.after_kernels(graph, fusion, variants);

  log.begin("plan-memory");
  for (Variant& variant : variants) variant.memory = plan_memory(graph, variant.program);
  for (const Variant& variant : variants) check_memory(graph, variant.program, variant.memory);
  return {graph, std::move(variants)};
}

CompileReport run_stages(ImportedModel model, const std::vector<Target>& targets,
                         const CompileOptions& options, std::span<const Destination> files, CompileLog& log) {
  log.after(model.versions.front());

  Scheduler scheduler(targets, options.tuning);
  std::vector<Version> versions;
  versions.push_back(
      lower(model.versions.front(), targets, options, scheduler, log, model.versions.size() == 1));
  for (Graph& graph : std::span(model.versions).subspan(1)) {
    log.begin("general-version");
    CompileLog quiet = log.muted();
    versions.push_back(lower(graph, targets, options, scheduler, quiet, false, &versions.back()));
  }

  log.begin("plan");
  const Graph& graph = model.versions.front();
  if (options.format.is_standalone) require_standalone(graph, model.view.interface);
  Module module = build_module(std::move(versions), model.view, model.dim_names);
  retarget(module, parse_target_request(options.target).lowered_cpu);
  verify(module);
  if (options.format.is_standalone)
    make_standalone(module, graph, std::filesystem::path(files[0].path()).stem());
  log.after(module);

  log.begin("codegen");
  const Objects objects = compile_objects(module, object_options(options));
  log.after(module, objects);

  log.begin("emit");
  options.format.emit(module, objects, files, {options.link_files, options.is_transient});
  return log.finish(scheduler.report());
}

using Importer = std::function<ImportedModel(const Target&, Decisions&)>;

CompileReport compile(const Importer& importer, const Destinations& destinations,
                      const CompileOptions& options) {
  const std::vector<Target> targets = targets_of(options);
  check_format(options, targets.front());
  CompileLog log(options, destinations, leader_of(targets));
  try {
    log.begin("import");
    return run_stages(importer(targets[leader_of(targets)], log.decisions), targets, options,
                      destinations.files, log);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    refuse("there is not enough memory for the {} stage", log.stage());
  } catch (const std::exception& fault) {
    throw Bug(fmt::format("in the {} stage: {}", log.stage(), fault.what()));
  }
}

}  // namespace

CompileReport compile(const std::string& model_path, const std::string& prefix,
                      const CompileOptions& options) {
  OutputFiles outputs;
  return compile(model_path, claim_destinations(outputs, prefix, options), options);
}

CompileReport compile(const std::string& model_path, const Destinations& destinations,
                      const CompileOptions& options) {
  const auto importer = [&](const Target& target, Decisions& decisions) {
    return import(model_path, target, options, decisions);
  };
  return with_context("cannot compile " + model_path,
                      [&] { return compile(importer, destinations, options); });
}

ImportedModel import_for(const std::string& model_path, const CompileOptions& options) {
  const std::vector<Target> targets = targets_of(options);
  Decisions decisions;
  return import(model_path, targets[leader_of(targets)], options, decisions);
}

CompileReport compile(ImportedModel model, const std::string& prefix, const CompileOptions& options) {
  OutputFiles outputs;
  return compile([&](const Target&, Decisions&) { return std::move(model); },
                 claim_destinations(outputs, prefix, options), options);
}

Graph graph_to_quantize(Graph graph, const CompileOptions& options) {
  const std::vector<Target> targets = targets_of(options);
  const Target& target = targets[leader_of(targets)];
  check_format(options, target);
  PassContext context = pass_context(options, target, true);
  context.quantizer = [](Graph&) {};
  for (const Pass& pass : graph_passes()) {
    if (runs(pass, target, options)) pass.run(graph, context);
    if (pass.run == quantize_products) break;
  }
  return graph;
}

std::vector<Target> targets_of(const CompileOptions& options) {
  std::vector<Target> targets = parse_targets(options.target);
  for (Target& target : targets) target.prefers_size = options.prefers_size;
  return targets;
}

std::vector<std::string> target_keys(const CompileOptions& options) { return keys_of(targets_of(options)); }

}  // namespace ingot
