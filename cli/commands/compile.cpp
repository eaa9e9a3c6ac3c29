// ingot compile
#include <algorithm>
#include <array>
#include <iterator>
#include <optional>

#include "cli/commands/commands.hpp"
#include "cli/commands/options/tuning_records.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/explain_report.hpp"
#include "cli/reports/quantization_report.hpp"
#include "compiler/calibrate/choices_file.hpp"
#include "compiler/driver/pipeline.hpp"
#include "compiler/support/stopwatch.hpp"

namespace ingot::cli {
namespace {

/// The runtime reads "model.so" and "model.json" as the prefix "model", so the compiler does too.
std::string prefix_of(const std::string& path, const OutputFormat& format) {
  const bool names_a_file = path.ends_with(format.extensions[0]) || path.ends_with(format.extensions[1]);
  std::string prefix = names_a_file ? path.substr(0, path.rfind('.')) : path;
  if (prefix.empty() || prefix.ends_with('/')) {
    throw UsageError("--output: " + in_quotes(path) + " has no file name",
                     "write it as -o " + prefix + "model");
  }
  return prefix;
}

/// These are about the tensors or nodes of one graph.
void refuse_flags_for_one_model(const CompileCommand& command) {
  const QuantizeFlags& quantize = command.quantize;
  const auto flags = std::to_array<std::pair<const char*, bool>>({
      {"--bind", !command.compile.bind.empty()},
      {"--only-output", !command.compile.only_outputs.empty()},
      {"--explain", !command.explain.empty()},
      {"--quantize", !quantize.quantize.empty()},
      {"--calibration", !quantize.calibration.empty()},
      {"--choices", !quantize.choices.empty()},
  });
  for (const auto& [flag, is_given] : flags) {
    if (is_given)
      throw UsageError(fmt::format("{} takes one model, and {} are given", flag, command.models.size()));
  }
}

CompileOptions options_of(const CompileCommand& command, const OutputFlags& output) {
  if (command.models.size() > 1) refuse_flags_for_one_model(command);
  CompileOptions options = compile_options(command.models[0], command.compile, command.shapes);
  options.format = output_format(command.emit, options.target);
  options.dump_code = {command.dump_code.begin(), command.dump_code.end()};
  options.print_ir_after = {command.print_ir_after.begin(), command.print_ir_after.end()};
  options.tuning = read_tuning(command.compile.tuning_records);
  options.explained_nodes = command.explain;
  options.print_ir = [print = output.json ? print_aside : print_result](const std::string& pass,
                                                                        const std::string& ir) {
    print(printable_lines(fmt::format("// after {}\n{}\n", pass, ir)));
  };
  return options;
}

void print_stage_times(const CompileReport& report) {
  std::vector<Row> rows{{"stage", "time"}};
  for (const auto& [stage, seconds] : report.times) rows.push_back({stage, time_text(seconds)});
  print_result(table_text(rows, "lr"));
}

Json footprint_json(const CompileReport::Footprint& footprint) {
  return Json::object({{"flash_bytes", footprint.flash_bytes},
                       {"code_bytes", footprint.code_bytes},
                       {"ram_bytes", footprint.ram_bytes ? Json(*footprint.ram_bytes) : Json()},
                       {"stack_bytes", footprint.stack_bytes},
                       {"static_bytes", footprint.static_bytes}});
}

void print_footprint(const CompileReport::Footprint& footprint) {
  const std::string stack = bytes_text(footprint.stack_bytes);
  const std::string ram =
      footprint.ram_bytes ? fmt::format("{} of RAM ({} of it stack)", bytes_text(*footprint.ram_bytes), stack)
                          : fmt::format("RAM for {} of stack and an arena of a free size", stack);
  print_line("needs {} of flash ({} of it code) and {}, beside your inputs and outputs",
             bytes_text(footprint.flash_bytes), bytes_text(footprint.code_bytes), ram);
}

void print_report_as_json(const CompileReport& report, const std::vector<std::string>& inputs,
                          const std::optional<calibrate::Choices>& choices, double seconds) {
  const auto stage_json = [](const CompileReport::StageTime& time) {
    return Json::object({{"stage", time.stage}, {"time_ms", time.seconds * 1e3}});
  };
  print_json({
      {"files", Json::array(report.files)},
      {"files_read", Json::array(inputs)},
      {"kernels", report.kernels},
      {"kernel_calls", report.kernel_calls},
      {"arena_bytes", report.arena_bytes},
      {"weight_bytes", report.weight_bytes},
      {"footprint", report.footprint ? footprint_json(*report.footprint) : Json()},
      {"quantization", choices ? quantization_json(*choices) : Json()},
      {"tuning_records", report.tuning.tuned_keys.size()},
      {"target_keys", Json::array(report.tuning.target_keys)},
      {"tunables", Json::array(report.tuning.sites, site_json)},
      {"compile_ms", seconds * 1e3},
      {"stages", Json::array(report.times, stage_json)},
      {"explanations", Json::array(report.explanations, explanation_json)},
  });
}

}  // namespace

ExitCode execute(const CompileCommand& command, const OutputFlags& output) {
  const Stopwatch stopwatch;
  CompileOptions options = options_of(command, output);
  check_flags(command.quantize, options);
  const std::string prefix = prefix_of(command.prefix, options.format);
  const std::vector<std::string> sources = files_read(command.models, command.compile);
  std::vector<std::string> inputs = sources;
  std::ranges::copy(files_read(command.quantize), std::back_inserter(inputs));
  OutputFiles outputs(inputs, command.force);
  const Destinations destinations = claim_destinations(outputs, prefix, options);
  log_step(fmt::format("compiling {} for {} at -O{}", join(command.models, ", "), in_quotes(options.target),
                       options.optimizations.level));
  // Written first, so that a failure here leaves an earlier pair as it was.
  std::optional<PendingFile> depfile;
  if (!command.depfile.empty()) {
    const std::string text = depfile_text(destinations.files, inputs);
    depfile.emplace(outputs.claim(command.depfile, depfile_kind)).append(text);
  }
  std::optional<PendingFile> saved_choices;
  if (!command.quantize.save_choices.empty())
    saved_choices.emplace(outputs.claim(command.quantize.save_choices, calibrate::choices_kind));

  const std::optional<calibrate::Choices> choices =
      choices_for(command.models[0], command.quantize, options, !output.quiet);
  if (choices) choices->apply_to(options);
  if (saved_choices) saved_choices->append(choices_text(*choices, {command.models[0], options}));
  CompileReport report = compile(command.models, destinations, options);
  warn_of_unused(options.tuning, report.tuning);
  if (choices) warn_about(*choices);
  for (std::optional<PendingFile>* file : {&saved_choices, &depfile}) {
    if (!*file) continue;
    (*file)->commit();
    report.files.push_back((*file)->path());
  }
  for (const auto& [stage, seconds] : report.times) {
    log_step(fmt::format("{} took {}", stage, time_text(seconds)));
  }

  if (output.json) {
    print_report_as_json(report, inputs, choices, stopwatch.seconds());
    return ExitCode::done;
  }
  for (const Explanation& explanation : report.explanations) print_explanation(explanation);
  if (command.print_pass_times) print_stage_times(report);
  if (!output.quiet) {
    const size_t tuned = report.tuning.tuned_keys.size();
    if (choices) print_quantization(*choices, report.weight_bytes);
    const bool has_samples = !command.quantize.calibration.empty();
    print_line("read {}{}", join(has_samples ? sources : inputs, ", "),
               has_samples ? " and the samples" : "");
    print_line("wrote {} in {}: {}, {} of weights, {} of arena{}", join(report.files, ", "),
               time_text(stopwatch.seconds()), counted(report.kernel_calls, "kernel call"),
               bytes_text(report.weight_bytes), bytes_text(report.arena_bytes),
               tuned == 0 ? "" : ", " + counted(tuned, "tuning record"));
    if (report.footprint) print_footprint(*report.footprint);
  }
  return ExitCode::done;
}

}  // namespace ingot::cli
