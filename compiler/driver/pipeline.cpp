#include "compiler/driver/pipeline.hpp"

#include <algorithm>
#include <filesystem>

#include "compiler/codegen/machine.hpp"
#include "compiler/driver/compile_log.hpp"
#include "compiler/driver/entries.hpp"
#include "compiler/fusion/attention/form.hpp"
#include "compiler/fusion/depthwise_chain.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/links.hpp"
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
  refuse_if(!options.caches.empty() || !options.states.empty(),
            options.caches.empty() ? "keep a --state" : "keep a --cache",
            "without the flag, you pass each output back in");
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

PassContext pass_context(const CompileOptions& options, const Target& target) {
  return {.target = target,
          .weights = options.weights,
          .is_checked = options.is_checked,
          .padding_mask = options.padding_mask,
          .quantizer = options.quantizer};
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

/// From a graph whose passes have run to its kernels, and the memory for their tensors.
Version lower(Graph& graph, const std::vector<Target>& targets, const CompileOptions& options,
              Scheduler& scheduler, CompileLog& log, const Version* before) {
  const Optimizations& optimizations = options.optimizations;
  const size_t leader = leader_of(targets);
  const Target& target = targets[leader];  // that the graph is optimised for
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
  Renaming in_place = caches_in_place(graph);
  if (!keeps_copies) in_place.merge(results_in_place(graph, variants[leader].program));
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

/// An entry, from its import to its plans.
struct Part {
  EntrySource source;
  ImportedModel model;
  std::string key;  ///< of its first version, as it was imported
  PassContext context;
};

using Importer = std::function<ImportedModel(const EntrySource&, const Target&, Decisions&)>;

class Pipeline {
 public:
  Pipeline(const Destinations& destinations, const CompileOptions& options)
      : options_(options), files_(destinations.files), log_(options, destinations, leader_of(targets_)) {}

  CompileReport run(std::vector<EntrySource> sources, const Importer& importer) try {
    check_format(options_, targets_.front());
    if (sources.size() > 1 && targets_.front().system == System::webassembly)
      throw Error("a WebAssembly module holds one model", "compile each file by itself");
    for (EntrySource& source : sources) parts_.push_back({std::move(source)});
    for_each_part([&](Part& part) { import(part, importer); });
    const std::vector<Link> links = find_links(general_versions(), options_.caches, options_.states);
    for (size_t i = 0; i < parts_.size(); ++i) parts_[i].context.caches = caches_of(links, i);

    // Which weights the entries share shows once those are settled.
    const std::span passes = graph_passes();
    const size_t settling = std::ranges::find(passes, &split_products, &Pass::run) - passes.begin();
    for_each_part(
        [&](Part& part) { run_passes(passes.first(settling), part, part.model.versions[0], log_); });
    share_matrices();
    for_each_part([&](Part& part) { lower_versions(part, passes.subspan(settling)); });
    return finish(links);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    refuse("there is not enough memory for the {} stage", log_.stage());
  } catch (const std::exception& fault) {
    throw Bug(fmt::format("in the {} stage: {}", log_.stage(), fault.what()));
  }

 private:
  void for_each_part(const std::function<void(Part&)>& action) {
    if (parts_.size() == 1) return action(parts_[0]);
    for (Part& part : parts_) with_context(part.source.path, [&] { action(part); });
  }

  [[nodiscard]] std::vector<EntryGraph> general_versions() const {
    std::vector<EntryGraph> graphs;
    for (const Part& part : parts_) graphs.push_back({part.source.name, &part.model.versions.back()});
    return graphs;
  }

  void import(Part& part, const Importer& importer) {
    log_.begin("import");
    part.model = importer(part.source, leader_, log_.decisions);
    log_.after(part.model.versions.front());
    part.key = key_of(part.model.versions.front());
    part.context = pass_context(part.source.options, leader_);
    part.context.shares_weights = parts_.size() > 1 || part.model.versions.size() > 1;
  }

  void run_passes(std::span<const Pass> passes, const Part& part, Graph& graph, CompileLog& log) {
    scheduler_.begin(graph, part.key);
    for (const Pass& pass : passes) {
      const std::string name(pass.name);
      if (!runs(pass, leader_, options_)) continue;
      if (pass.need == Pass::Need::tunable && !scheduler_.runs_pass(name)) continue;
      log.begin(name);
      log.decisions.passes.push_back({name, pass.run(graph, part.context)});
      verify(graph);
      log.after(graph);
    }
  }

  void share_matrices() {
    if (parts_.size() == 1) return;
    std::vector<const Graph*> graphs;
    for (const Part& part : parts_) graphs.push_back(&part.model.versions.front());
    const std::set<uint64_t> shared = find_shared_matrices(graphs);
    for (Part& part : parts_) part.context.shared_matrices = shared;
  }

  /// The first version has had its other passes.
  void lower_versions(Part& part, std::span<const Pass> remaining) {
    const Version* before = entries_.empty() ? nullptr : &entries_.back().versions.back();
    std::vector<Version> versions;
    run_passes(remaining, part, part.model.versions[0], log_);
    versions.push_back(lower(part.model.versions[0], targets_, options_, scheduler_, log_, before));
    for (Graph& graph : std::span(part.model.versions).subspan(1)) {
      log_.begin("general-version");
      CompileLog quiet = log_.muted();
      run_passes(graph_passes(), part, graph, quiet);
      versions.push_back(lower(graph, targets_, options_, scheduler_, quiet, &versions.back()));
    }
    if (options_.format.is_standalone) require_standalone(part.model.versions[0], part.model.view.interface);
    entries_.push_back({part.source.name, std::move(versions), part.model.view, part.model.dim_names});
  }

  CompileReport finish(std::span<const Link> links) {
    log_.begin("plan");
    Module module = build_module(std::move(entries_));
    add_states(module, links, general_versions());
    retarget(module, parse_target_request(options_.target).lowered_cpu);
    verify(module);
    if (options_.format.is_standalone)
      make_standalone(module, general_versions(), std::filesystem::path(files_[0].path()).stem());
    log_.after(module);

    log_.begin("codegen");
    const Objects objects = compile_objects(module, object_options(options_));
    log_.after(module, objects);

    log_.begin("emit");
    options_.format.emit(module, objects, files_, {options_.link_files, options_.is_transient});
    return log_.finish(scheduler_.report());
  }

  const CompileOptions& options_;
  std::span<const Destination> files_;
  const std::vector<Target> targets_ = targets_of(options_);
  const Target& leader_ = targets_[leader_of(targets_)];
  CompileLog log_;
  Scheduler scheduler_{targets_, options_.tuning};
  std::vector<Part> parts_;
  std::vector<LoweredEntry> entries_;
};

}  // namespace

CompileReport compile(const std::string& model_path, const std::string& prefix,
                      const CompileOptions& options) {
  OutputFiles outputs;
  return compile(std::vector{model_path}, claim_destinations(outputs, prefix, options), options);
}

CompileReport compile(const std::vector<std::string>& model_paths, const Destinations& destinations,
                      const CompileOptions& options) {
  const auto importer = [](const EntrySource& source, const Target& target, Decisions& decisions) {
    return import(source.path, target, source.options, decisions);
  };
  return with_context("cannot compile " + (model_paths.size() == 1 ? model_paths[0] : "the models"), [&] {
    return Pipeline(destinations, options).run(entry_sources(model_paths, options), importer);
  });
}

ImportedModel import_for(const std::string& model_path, const CompileOptions& options) {
  const std::vector<Target> targets = targets_of(options);
  Decisions decisions;
  return import(model_path, targets[leader_of(targets)], options, decisions);
}

CompileReport compile(ImportedModel model, const std::string& prefix, const CompileOptions& options) {
  OutputFiles outputs;
  const auto importer = [&](const EntrySource&, const Target&, Decisions&) { return std::move(model); };
  return Pipeline(claim_destinations(outputs, prefix, options), options)
      .run({{.options = options}}, importer);
}

Graph graph_to_quantize(Graph graph, const CompileOptions& options) {
  const std::vector<Target> targets = targets_of(options);
  const Target& target = targets[leader_of(targets)];
  check_format(options, target);
  PassContext context = pass_context(options, target);
  const EntryGraph entry{.graph = &graph};
  context.caches = caches_of(find_links({&entry, 1}, options.caches, {}), 0);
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
