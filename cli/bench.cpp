// ingot bench
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/json.hpp"
#include "cli/profile_report.hpp"
#include "cli/stopwatch.hpp"
#include "cli/table.hpp"
#include "compiler/support/files.hpp"

namespace ingot::cli {
namespace {

/// Runs at least `least_runs` times and for at least `least_seconds`, and returns each run's seconds, sorted.
std::vector<double> time_runs(Runner& runner, size_t least_runs, double least_seconds) {
  std::vector<double> times;
  times.reserve(least_runs);
  const Stopwatch stopwatch;
  while (times.size() < least_runs || stopwatch.seconds() < least_seconds) times.push_back(runner.run());
  std::ranges::sort(times);
  return times;
}

/// Interpolates between the two nearest samples.
double quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - std::floor(position));
}

}  // namespace

ExitCode execute(const BenchCommand& command, const OutputFlags& output) {
  Runner runner(command.runner);
  runner.keep_tensors_on_device();
  const size_t warm_up_runs = time_runs(runner, 3, 0.2).size();
  log_step("warmed up with " + counted(warm_up_runs, "call"));
  const std::vector<double> times =
      command.repeat != 0 ? time_runs(runner, command.repeat, 0) : time_runs(runner, 10, 1);

  const std::vector<std::pair<std::string, double>> figures{
      {"median", quantile(times, 0.5)},
      {"min", times.front()},
      {"mean", std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())},
      {"p99", quantile(times, 0.99)},
      {"max", times.back()},
      {"load", runner.load_seconds()},
  };
  std::optional<ProfileReport> profile;
  if (command.profile || !command.trace.empty()) {
    profile.emplace(runner, times.size());
    if (!command.trace.empty()) write_file(command.trace, profile->trace().text() + '\n');
    if (!command.profile) profile.reset();
  }

  if (output.json) {
    Json::Fields report;
    for (const auto& [name, seconds] : figures) report.emplace_back(name + "_ms", seconds * 1e3);
    report.emplace_back("repeat", times.size());
    report.emplace_back("device", runner.device_name());
    report.emplace_back("threads", runner.thread_count());
    if (profile) profile->add_to(report);
    print_json(report);
    return ExitCode::done;
  }
  print_line("{} on {}", counted(times.size(), "call"), runner.processor_text());
  std::vector<Row> rows;
  rows.reserve(figures.size());
  for (const auto& [name, seconds] : figures) rows.push_back({name, time_text(seconds)});
  print_result(table_text(rows, "lr"));
  if (profile) print_result('\n' + profile->text());
  return ExitCode::done;
}

}  // namespace ingot::cli
