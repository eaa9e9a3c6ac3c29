// ingot compile
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/json.hpp"
#include "cli/stopwatch.hpp"
#include "cli/table.hpp"
#include "cli/tensors/convert.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "compiler/pipeline.hpp"

namespace ingot::cli {
namespace {

/// The runtime reads "model.so" and "model.json" as the prefix "model", so the compiler does too.
std::string prefix_of(const std::string& path) {
  const bool names_a_file = path.ends_with(".so") || path.ends_with(".json");
  std::string prefix = names_a_file ? path.substr(0, path.rfind('.')) : path;
  if (prefix.empty() || prefix.ends_with('/')) {
    throw UsageError("--output: " + in_quotes(path) + " has no file name",
                     "write it as -o " + prefix + "model");
  }
  return prefix;
}

std::map<std::string, Tensor> read_bound_inputs(const std::string& path, const std::string& model) {
  const std::vector<ModelSummary::Port> inputs = summarize_model(model).inputs;
  std::vector<std::string> names(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) names[i] = inputs[i].name;
  const std::vector<std::optional<Tensor>> values =
      match_by_name(read_tensor_files({&path, 1}), names, "input");

  std::map<std::string, Tensor> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Tensor>& value = values[i];
    if (!value) continue;
    try {
      const std::optional<DType> dtype = dtype_named(inputs[i].type);
      if (!dtype)
        refuse("its type is {}, and only tensors of numbers or strings can be bound", inputs[i].type);
      bound.emplace(names[i], convert(*value, *dtype));
    } catch (const Error& error) {
      throw error.within("cannot bind input " + in_quotes(names[i]));
    }
  }
  return bound;
}

CompileOptions options_of(const CompileCommand& command, const OutputFlags& output) {
  const ShapeChoices shapes = parse_shape_flags(command.shapes);
  CompileOptions options;
  options.target = command.target;
  options.opt_level = command.opt_level;
  options.import.input_shapes = shapes.input_shapes;
  options.import.dims = shapes.dims;
  if (!command.bind.empty()) options.import.bound_inputs = read_bound_inputs(command.bind, command.model);
  options.dump_code = {command.dump_code.begin(), command.dump_code.end()};
  options.disabled_passes = {command.disabled_passes.begin(), command.disabled_passes.end()};
  options.print_ir_after = {command.print_ir_after.begin(), command.print_ir_after.end()};
  options.print_ir = [print = output.json ? print_aside : print_result](const std::string& pass,
                                                                        const std::string& ir) {
    print(printable(fmt::format("// after {}\n{}\n", pass, ir)));
  };
  return options;
}

void print_stage_times(const CompileReport& report) {
  std::vector<Row> rows{{"stage", "time"}};
  for (const auto& [stage, seconds] : report.times) rows.push_back({stage, time_text(seconds)});
  print_result(table_text(rows, "lr"));
}

void print_report_as_json(const CompileReport& report, double seconds) {
  const auto stage_json = [](const CompileReport::StageTime& time) {
    return Json::object({{"stage", time.stage}, {"time_ms", time.seconds * 1e3}});
  };
  print_json({
      {"files", Json::array(report.files)},
      {"kernels", report.kernels},
      {"kernel_calls", report.kernel_calls},
      {"arena_bytes", report.arena_bytes},
      {"weight_bytes", report.weight_bytes},
      {"compile_ms", seconds * 1e3},
      {"stages", Json::array(report.times, stage_json)},
  });
}

}  // namespace

ExitCode execute(const CompileCommand& command, const OutputFlags& output) {
  const Stopwatch stopwatch;
  const std::string prefix = prefix_of(command.prefix);
  const CompileOptions options = options_of(command, output);
  log_step(fmt::format("compiling {} for {} at -O{}", command.model, in_quotes(options.target),
                       options.opt_level));
  const CompileReport report = compile(command.model, prefix, options);
  for (const auto& [stage, seconds] : report.times)
    log_step(fmt::format("{} took {}", stage, time_text(seconds)));

  if (output.json) {
    print_report_as_json(report, stopwatch.seconds());
    return ExitCode::done;
  }
  if (command.print_pass_times) print_stage_times(report);
  if (!output.quiet) {
    print_line("wrote {} in {}: {}, {} of weights, {} of arena", join(report.files, ", "),
               time_text(stopwatch.seconds()), counted(report.kernel_calls, "kernel call"),
               bytes_text(report.weight_bytes), bytes_text(report.arena_bytes));
  }
  return ExitCode::done;
}

}  // namespace ingot::cli
