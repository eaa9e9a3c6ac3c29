#include "compiler/driver/pipeline.hpp"

#include <algorithm>

#include "compiler/codegen/gpu_code.hpp"
#include "compiler/codegen/link.hpp"
#include "compiler/codegen/machine.hpp"
#include "compiler/codegen/objects.hpp"
#include "compiler/driver/explain/explain.hpp"
#include "compiler/driver/stages.hpp"
#include "compiler/emit/key_parameters.hpp"
#include "compiler/emit/library_file.hpp"
#include "compiler/emit/pair.hpp"
#include "compiler/frontends/onnx/importer.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/ir/graph/verify.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/plan/fault_records.hpp"
#include "compiler/plan/guard_zones.hpp"
#include "compiler/plan/memory_check.hpp"
#include "compiler/plan/transfers.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/schedule/gpu/copy_kernel.hpp"
#include "compiler/schedule/gpu/draw_kernel.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/schedule/keys.hpp"
#include "compiler/schedule/scheduler.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

class Compilation {
 public:
  Compilation(const Destinations& destinations, const CompileOptions& options)
      : destinations_(destinations), options_(options) {}

  CompileReport run(const std::string& model_path) {
    import_graph(model_path);
    optimize_graph();
    const Fusion fusion = fused();
    schedule_groups(fusion);
    complete_programs();
    explain_nodes(fusion);
    plan_memories();
    const Weights weights(graph_, variants_);
    const std::string code = linked_code(weights.bytes());
    stages_.run("write", [&] {
      write_pair(destinations_, {graph_, variants_, weights, code, options_.is_transient});
    });
    sum_up(weights);
    return std::move(report_);
  }

 private:
  using Text = std::function<std::string()>;

  void import_graph(const std::string& model_path) {
    change_graph("import", [&] {
      const KernelFiles kernels =
          read_kernel_files(options_.kernel_files, {target_, optimizations_.level > 0});
      graph_ = import_model(model_path, options_.import, kernels,
                            options_.explained_nodes.empty() ? nullptr : &decisions_.import);
      check_handles(graph_);
      scheduler_.note_import();
    });
  }

  void optimize_graph() {
    const PassContext context{target_, options_.weights, options_.caches, options_.is_checked};
    for (const Pass& pass : graph_passes()) {
      const std::string name(pass.name);
      if (!pass.serves(target_) || !optimizations_.has({name, pass.level})) continue;
      if (pass.need == Pass::Need::tunable && !scheduler_.runs_pass(name)) continue;
      change_graph(name, [&] { decisions_.passes.push_back({name, pass.run(graph_, context)}); });
    }
    check_names(options_.explained_nodes, graph_, decisions_);
    dump("graph", [&] { return to_text(graph_); });
  }

  Fusion fused() {
    decisions_.without_fusing = optimizations_.why_off({fusing});
    decisions_.without_chaining = optimizations_.why_off({chaining, fusing, templates});
    Fusion fusion = stages_.run(fusing.name, [&] {
      return optimizations_.has(fusing) ? fuse(graph_, decisions_.obstacles) : without_fusion(graph_);
    });
    const Text text = [&] { return to_text(graph_, fusion); };
    show_after(fusing.name, text);
    if (decisions_.without_chaining.empty()) {
      const auto has_template = [&](const Group& chain) {
        return (!target_.gpu || gpu::takes_chain(graph_, fusion, chain, target_)) &&
               scheduler_.keeps_chain(fusion, chain);
      };
      stages_.run(chaining.name, [&] { chain_stages(graph_, fusion, has_template, decisions_.obstacles); });
    }
    show_after(chaining.name, text);
    return fusion;
  }

  void schedule_groups(const Fusion& fusion) {
    const ScheduleOptions choices{
        optimizations_.level == 0, optimizations_.has(templates),        optimizations_.has(winograd),
        options_.is_checked,       optimizations_.has(int8_activations), options_.widens_sums};
    stages_.run("schedule", [&] {
      for (const Group& group : fusion.groups) {
        const Node& root = group.stages.front().root();
        std::vector<Call> calls = scheduler_.calls_of(fusion, group, choices);
        for (size_t i = 0; i < variants_.size(); ++i) {
          if (root.is_plan_step()) variants_[i].program.steps.emplace_back(&root);
          if (!calls.empty()) variants_[i].program.add(std::move(calls[i]));
        }
      }
      decisions_.scheduled_kernels = leader_.program.kernels.size();
      for (Variant& variant : variants_) {
        for (const Kernel& kernel : variant.program.kernels) refuse_over_capacity(kernel, variant.target);
        add_fault_records(graph_, variant.program);
      }
    });
  }

  void complete_programs() {
    if (target_.gpu) stages_.run("plan-transfers", [&] { plan_transfers(graph_, leader_.program); });
    if (options_.is_checked) {
      stages_.run("guard-zones", [&] {
        for (Variant& variant : variants_) add_poison_and_guard_zones(graph_, variant.program);
      });
    }
    const Text text = [&] {
      return join(variants_, "\n", [](const Variant& variant) {
        return join(variant.program.kernels, "\n", [](const Kernel& kernel) { return to_text(kernel); });
      });
    };
    dump("loop", text);
    for (const Optimization& one : {templates, winograd, int8_activations}) show_after(one.name, text);
  }

  void explain_nodes(const Fusion& fusion) {
    if (options_.explained_nodes.empty()) return;
    report_.explanations = stages_.run("explain", [&] {
      return explain(options_.explained_nodes, graph_, fusion, leader_.program, decisions_);
    });
  }

  void plan_memories() {
    stages_.run("plan-memory", [&] {
      for (Variant& variant : variants_) variant.memory = plan_memory(graph_, variant.program);
    });
    stages_.run("check-memory", [&] {
      for (const Variant& variant : variants_) check_memory(graph_, variant.program, variant.memory);
    });
  }

  std::string linked_code(int64_t weight_bytes) {
    const ObjectOptions wishes{optimizations_.level > 0, options_.dump_code.contains("ll"),
                               options_.dump_code.contains("asm")};
    GpuCode gpu_code;
    if (target_.gpu) {
      stages_.run("gpu-codegen", [&] {
        const KeyParameters keys = key_parameters(leader_.program);
        std::vector<Kernel> kernels = gpu::with_copy_kernel(leader_.program.kernels, graph_, *target_.gpu);
        if (!keys.empty() && target_.gpu->api == Gpu::Api::cuda) kernels.push_back(gpu::draw_kernel());
        gpu_code = compile_gpu_code(kernels, keys, *target_.gpu, wishes.keeps_llvm_text);
      });
      dump(gpu_code.language, [&] { return gpu_code.text; });
    }
    std::vector<KernelSet> kernels;
    kernels.reserve(variants_.size());
    for (const auto& [target, program, memory] : variants_)
      kernels.push_back({target, program.kernels, program.is_brief});
    const TableContent table{weight_bytes, common_features(targets_), gpu_code.text,
                             external_function_names(graph_)};
    const Objects objects = stages_.run("codegen", [&] { return compile_objects(kernels, table, wishes); });
    dump("ll", [&] { return gpu_code.llvm_text.empty() ? objects.llvm_text : gpu_code.llvm_text; });
    dump("asm", [&] { return objects.assembly; });
    return stages_.run("link", [&] {
      return link_library(objects.files, target_, weights_alignment(weight_bytes),
                          {options_.link_files, table.functions});
    });
  }

  void sum_up(const Weights& weights) {
    const auto is_launch = [](const Step& step) { return std::holds_alternative<Launch>(step); };
    const auto rounds = [](const Kernel& kernel) { return kernel.name.starts_with(rounding_kernel_name); };
    for (const auto& [target, program, memory] : variants_) {
      report_.kernels += program.kernels.size();
      report_.rounds_activations = report_.rounds_activations || std::ranges::any_of(program.kernels, rounds);
    }
    report_.kernel_calls = std::ranges::count_if(leader_.program.steps, is_launch);
    report_.arena_bytes = leader_.memory.arena_bytes + leader_.memory.gpu_arena_bytes;
    report_.weight_bytes = weights.bytes();
    report_.tuning = scheduler_.report();
  }

  void change_graph(std::string_view name, const std::function<void()>& change) {
    stages_.run(name, [&] {
      change();
      verify(graph_);
    });
    show_after(name, [&] { return to_text(graph_); });
  }

  void show_after(std::string_view pass, const Text& text) const {
    if (options_.print_ir_after.contains(std::string(pass))) options_.print_ir(std::string(pass), text());
  }

  void dump(const std::string& kind, const Text& text) {
    const auto destination = destinations_.dumps.find(kind);
    if (destination == destinations_.dumps.end()) return;
    write_file(destination->second, text());
    report_.files.push_back(destination->second.path());
  }

  const Destinations& destinations_;
  const CompileOptions& options_;
  const Optimizations& optimizations_ = options_.optimizations;
  const std::vector<Target> targets_ = parse_targets(options_.target);
  std::vector<Variant> variants_ = empty_variants(targets_);
  Variant& leader_ = variants_[leader_of(targets_)];
  const Target& target_ = leader_.target;  ///< that the graph is optimised for
  CompileReport report_{.files = {destinations_.library.path(), destinations_.graph.path()}};
  Stages stages_{report_.times};
  Graph graph_;
  Decisions decisions_;
  Scheduler scheduler_{graph_, targets_, options_.tuning};
};

}  // namespace

Destinations claim_destinations(OutputFiles& outputs, const std::string& prefix,
                                const CompileOptions& options) {
  std::vector<std::string> kinds;
  for (const std::string& kind : options.dump_code) {
    if (kind == "ptx" || kind == "cl") {
      const std::optional<Gpu> gpu = parse_targets(options.target).front().gpu;
      if (!gpu || kind != language_of(*gpu)) continue;
    }
    kinds.push_back(kind);
  }
  return {outputs, prefix, kinds};
}

CompileReport compile(const std::string& model_path, const std::string& prefix,
                      const CompileOptions& options) {
  OutputFiles outputs;
  return compile(model_path, claim_destinations(outputs, prefix, options), options);
}

CompileReport compile(const std::string& model_path, const Destinations& destinations,
                      const CompileOptions& options) try {
  return Compilation(destinations, options).run(model_path);
} catch (const Error& error) {
  throw error.within("cannot compile " + model_path);
}

std::vector<std::string> target_keys(const CompileOptions& options) {
  return keys_of(parse_targets(options.target));
}

}  // namespace ingot
