#include "compiler/driver/compile_log.hpp"

#include <algorithm>

#include "compiler/driver/explain/explain.hpp"
#include "compiler/ir/graph/print.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

CompileLog::CompileLog(const CompileOptions& options, const Destinations& destinations, size_t leader)
    : decisions{.without_fusing = options.optimizations.why_off({fusing}),
                .without_chaining = options.optimizations.why_off({chaining, fusing, templates})},
      options_(options),
      destinations_(destinations),
      leader_(leader) {
  for (const Destination& file : destinations.files) report_.files.push_back(file.path());
}

CompileLog CompileLog::muted() const {
  static const CompileOptions no_options;
  static const Destinations no_destinations;
  CompileLog log(no_options, no_destinations, leader_);
  log.decisions.without_chaining = decisions.without_chaining;
  return log;
}

void CompileLog::begin(std::string_view stage) {
  end();
  stage_ = stage;
  running_ = Stopwatch();
}

void CompileLog::end() {
  if (!running_) return;
  auto time = std::ranges::find(report_.times, stage_, &CompileReport::StageTime::stage);
  if (time == report_.times.end()) time = report_.times.insert(time, {stage_});
  time->seconds += running_->seconds();
  running_.reset();
}

void CompileLog::print(std::string_view stage, const Text& text) {
  end();
  if (options_.print_ir_after.contains(std::string(stage))) options_.print_ir(std::string(stage), text());
}

void CompileLog::dump(const std::string& kind, const Text& text) {
  end();
  const auto destination = destinations_.dumps.find(kind);
  if (destination == destinations_.dumps.end()) return;
  write_file(destination->second, text());
  if (std::ranges::count(report_.files, destination->second.path()) == 0)
    report_.files.push_back(destination->second.path());
}

void CompileLog::after(const Graph& graph) {
  print(stage_, [&] { return to_text(graph); });
}

void CompileLog::after_passes(const Graph& graph) {
  check_names(options_.explained_nodes, graph, decisions);
  dump("graph", [&] { return graphs_text_ += (graphs_text_.empty() ? "" : "\n") + to_text(graph); });
}

void CompileLog::after(const Graph& graph, const Fusion& fusion) {
  print(stage_, [&] { return to_text(graph, fusion); });
}

void CompileLog::after_kernels(const Graph& graph, const Fusion& fusion,
                               const std::vector<Variant>& variants) {
  const Text text = [&] {
    return join(variants, "\n", [](const Variant& variant) {
      return join(variant.program.kernels, "\n", [](const Kernel& kernel) { return to_text(kernel); });
    });
  };
  dump("loop", text);
  report_.kernel_calls += std::ranges::count_if(
      variants[leader_].program.steps, [](const Step& step) { return std::holds_alternative<Launch>(step); });
  for (const Optimization& one : {templates, winograd, int8_activations}) print(one.name, text);
  if (options_.explained_nodes.empty()) return;
  begin("explain");
  report_.explanations =
      explain(options_.explained_nodes, graph, fusion, variants[leader_].program, decisions);
}

void CompileLog::after(const Module& module) {
  print(stage_, [&] { return to_text(module); });
  const auto rounds = [](const Kernel& kernel) { return kernel.name.starts_with(rounding_kernel_name); };
  for (const KernelSet& set : module.kernel_sets) {
    report_.kernels += set.kernels.size();
    report_.rounds_activations = report_.rounds_activations || std::ranges::any_of(set.kernels, rounds);
  }
  for (size_t i = 0; i < module.entries.size(); ++i) {
    const runtime::EntryPlan& plan = module.entries[i].plans[leader_];
    auto bytes = static_cast<int64_t>(plan.arena_bytes + plan.gpu_arena_bytes);
    if (module.standalone) bytes = module.standalone->entries[i].fixed_arena_bytes.value_or(bytes);
    report_.arena_bytes = std::max(report_.arena_bytes, bytes);
  }
  report_.weight_bytes = module.weights.bytes();
}

void CompileLog::after(const Module& module, const Objects& objects) {
  for (const char* language : {"ptx", "cl"})
    dump(language, [&] { return objects.gpu_code; });  // at most one is claimed
  dump("ll", [&] { return objects.llvm_text; });
  dump("asm", [&] { return objects.assembly; });
  if (!objects.footprint) return;
  const auto [code, statics, stack] = *objects.footprint;
  const std::optional<int64_t> arena = module.standalone->fixed_arena_bytes();
  report_.footprint = {code + module.weights.bytes(), code, stack, statics,
                       arena ? std::optional(*arena + stack + statics) : std::nullopt};
}

CompileReport CompileLog::finish(const TuningReport& tuning) {
  end();
  report_.tuning = tuning;
  return std::move(report_);
}

}  // namespace ingot
