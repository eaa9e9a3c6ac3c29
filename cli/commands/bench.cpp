// ingot bench
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/profile_report.hpp"
#include "cli/running/timing.hpp"
#include "compiler/support/json_field.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot::cli {
namespace {

/// Seconds, by name.
using Figures = std::vector<std::pair<std::string, double>>;

Figures figures_of(const Times& times, const Runner& runner) {
  return {
      {"median", quantile(times, 0.5)},
      {"min", times.front()},
      {"mean", std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())},
      {"p99", quantile(times, 0.99)},
      {"max", times.back()},
      {"load", runner.load_seconds()},
  };
}

Json::Fields fields_of(const Times& times, const Runner& runner) {
  Json::Fields fields;
  for (const auto& [name, seconds] : figures_of(times, runner))
    fields.emplace_back(name + "_ms", seconds * 1e3);
  fields.emplace_back("repeat", times.size());
  fields.emplace_back("device", runner.device_name());
  fields.emplace_back("threads", runner.thread_count());
  return fields;
}

void print_times(std::string_view heading, const Times& times, const Runner& runner) {
  print_line("{}{} on {}", heading, counted(times.size(), "call"), runner.processor_text());
  std::vector<Row> rows;
  for (const auto& [name, seconds] : figures_of(times, runner)) rows.push_back({name, time_text(seconds)});
  print_result(table_text(rows, "lr"));
}

/// Filled inputs take their sizes from each pair, and the times of different sizes say nothing.
void check_same_work(const Runner& runner, const Runner& baseline) {
  const std::vector<NamedTensor> others = baseline.inputs();
  for (const auto& [name, tensor] : runner.inputs()) {
    for (const auto& [other_name, other] : others) {
      if (name != other_name || std::ranges::equal(tensor.shape(), other.shape())) continue;
      refuse("input {} is {}, but {} in the baseline", in_quotes(name), list_text(tensor.shape()),
             list_text(other.shape()));
    }
  }
}

std::optional<Destination> claim_trace(const BenchCommand& command) {
  if (command.trace.empty()) return std::nullopt;
  std::vector<std::string> inputs = files_read(command.runner);
  if (command.baseline)
    std::ranges::move(files_read({.pair = *command.baseline}), std::back_inserter(inputs));
  const auto is_trace = [](std::string_view text) { return json_field(text, "traceEvents").has_value(); };
  return OutputFiles(inputs, command.force).claim(command.trace, {"a trace", is_trace});
}

}  // namespace

ExitCode execute(const BenchCommand& command, const OutputFlags& output) {
  if (const std::optional<double> most = command.max_slowdown;
      most && (!std::isfinite(*most) || *most < -100)) {
    throw UsageError(fmt::format("--max-slowdown: expected a percentage from -100 up, given {}", *most));
  }
  const std::optional<Destination> trace = claim_trace(command);
  Runner runner(command.runner);
  std::optional<Runner> baseline;
  if (command.baseline) {
    RunnerFlags flags = command.runner;
    flags.pair = *command.baseline;
    check_same_work(runner, baseline.emplace(flags));
    baseline->keep_tensors_on_device();
    warm_up(*baseline);
  }
  runner.keep_tensors_on_device();
  warm_up(runner);
  const auto [times, baseline_times, ratio] =
      baseline ? race(runner, *baseline, command.repeat) : Race{.times = time_calls(runner, command.repeat)};
  const double slowdown = (ratio - 1) * 100;
  const bool is_too_slow = command.max_slowdown && slowdown > *command.max_slowdown;

  std::optional<ProfileReport> profile;
  if (command.profile || trace) {
    profile.emplace(runner, times.size());
    if (trace) write_file(*trace, profile->trace().text() + '\n');
    if (!command.profile) profile.reset();
  }

  if (output.json) {
    Json::Fields report = fields_of(times, runner);
    if (baseline) {
      report.emplace_back("baseline", Json::object(fields_of(baseline_times, *baseline)));
      report.emplace_back("slowdown_percent", slowdown);
      report.emplace_back("too_slow", is_too_slow);
    }
    if (profile) profile->add_to(report);
    print_json(report);
  } else {
    print_times("", times, runner);
    if (baseline) {
      print_times("the baseline: ", baseline_times, *baseline);
      print_line("slowdown: {:+.1f}%", slowdown);
    }
    if (profile) print_result('\n' + profile->text());
  }
  if (!is_too_slow) return ExitCode::done;
  log_error(fmt::format("the slowdown against the baseline is {:+.1f}%, and --max-slowdown allows {:+}%",
                        slowdown, command.max_slowdown.value_or(0)));
  return ExitCode::slower;
}

}  // namespace ingot::cli
