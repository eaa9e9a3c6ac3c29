// ingot tune
#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/commands/options/tuning_records.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/output/progress_bar.hpp"
#include "cli/running/timing.hpp"
#include "compiler/tune/tuner.hpp"

namespace ingot::cli {
namespace {

using tune::Outcome;
using tune::Record;

volatile std::sig_atomic_t interrupting_signal = 0;

void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM}) {
    if (std::signal(number, [](int caught) { interrupting_signal = caught; }) == SIG_IGN)
      std::signal(number, SIG_IGN);
  }
}

/// So that a shell's loop over many models stops too.
void die_if_interrupted() {
  if (interrupting_signal == 0) return;
  flush_results();
  std::signal(interrupting_signal, SIG_DFL);
  std::raise(interrupting_signal);
}

std::string settings_text(const Settings& settings) {
  return join(settings, " ", [](const auto& setting) { return setting.first + "=" + setting.second; });
}

class TerminalMonitor final : public tune::Monitor {
 public:
  TerminalMonitor(double budget, const Destination& records, const OutputFlags& output, Stopwatch stopwatch)
      : budget_(budget), stopwatch_(stopwatch), log_(records), bar_(!output.quiet) {}

  [[nodiscard]] double seconds() const override { return stopwatch_.seconds(); }

  bool carry_on(double speedup) override {
    const auto left = static_cast<int64_t>(std::ceil(std::max(budget_ - seconds(), 0.0)));
    bar_.draw(seconds() / budget_,
              fmt::format("{}:{:02} left, {:.2f}x so far", left / 60, left % 60, speedup));
    return interrupting_signal == 0;
  }

  void keep(const std::vector<Record>& records) override {
    log_.append(records);
    bar_.erase();
    for (const Record& record : records) {
      if (record.kind == Record::Kind::dropped) {
        log_warning(
            fmt::format("dropped {} for {}: {}", settings_text(record.settings), record.key, record.reason));
      } else {
        log_step(fmt::format("{} {:.3f}x with {} for {}",
                             record.kind == Record::Kind::best ? "kept" : "measured", record.speedup,
                             settings_text(record.settings), record.key));
      }
    }
  }

 private:
  double budget_;
  Stopwatch stopwatch_;
  tune::RecordLog log_;
  ProgressBar bar_;
};

double speedup_of(double before, double after) { return after > 0 ? before / after : 1; }

Settings changed_settings(const Outcome::Change& change) {
  Settings settings = change.settings;
  const Settings usual = settings_of(change.site.knobs);
  std::erase_if(settings, [&](const auto& setting) { return std::ranges::count(usual, setting) > 0; });
  return settings;
}

void print_table(const Outcome& outcome) {
  const auto times = [](double before, double after) -> Row {
    if (before == 0) return {"", "", ""};
    return {time_text(before), time_text(after), fmt::format("{:.2f}x", speedup_of(before, after))};
  };
  std::vector<Row> rows{{"kernel", "calls", "before", "after", "speedup", "settings", "first ONNX node"}};
  for (const Outcome::Change& change : outcome.changes) {
    const Site& site = change.site;
    const Row time = times(change.before, change.after);
    rows.push_back({site.schedule, site.calls.empty() ? "" : std::to_string(site.calls.size()), time[0],
                    time[1], time[2], settings_text(changed_settings(change)),
                    site.nodes.empty() ? "" : site.nodes.front()});
  }
  const Row time = times(outcome.before, outcome.after);
  rows.push_back({"whole model", "", time[0], time[1], time[2],
                  outcome.changes.empty() ? "no gain beat the noise" : "", ""});
  print_result(table_text(rows, "lrrrrll"));
}

Json settings_json(const Settings& settings) {
  Json::Fields fields;
  for (const auto& [name, value] : settings) fields.emplace_back(name, setting_json(value));
  return Json::object(fields);
}

void print_outcome_as_json(const TuneCommand& command, const Outcome& outcome, double seconds) {
  const auto change_json = [](const Outcome::Change& change) {
    return Json::object({{"key", change.site.key},
                         {"kernel", change.site.schedule},
                         {"nodes", Json::array(change.site.nodes)},
                         {"calls", change.site.calls.size()},
                         {"before_ms", change.before * 1e3},
                         {"after_ms", change.after * 1e3},
                         {"settings", settings_json(changed_settings(change))}});
  };
  print_json({{"files", Json::array(std::vector{command.records})},
              {"workload", outcome.workload},
              {"before_ms", outcome.before * 1e3},
              {"after_ms", outcome.after * 1e3},
              {"speedup", speedup_of(outcome.before, outcome.after)},
              {"changes", Json::array(outcome.changes, change_json)},
              {"trials", outcome.trials},
              {"candidates", outcome.candidates},
              {"resumed", outcome.resumed},
              {"dropped", outcome.dropped},
              {"tune_ms", seconds * 1e3}});
}

/// The flags, without the output among the records to read. One config file may serve both commands, and so
/// name the output before there is one.
CompileFlags without_own_records(const TuneCommand& command) {
  CompileFlags flags = command.compile;
  std::erase_if(flags.tuning_records,
                [&](const std::string& path) { return is_same_file(path, command.records); });
  return flags;
}

Destination claim_records(const TuneCommand& command, const CompileFlags& flags) {
  std::vector<std::string> inputs = files_read(std::vector{command.model}, flags);
  std::ranges::move(files_read({.inputs = command.inputs, .libraries = command.runner.libraries}),
                    std::back_inserter(inputs));
  std::ranges::move(files_read(command.quantize), std::back_inserter(inputs));
  const bool reads_output = flags.tuning_records != command.compile.tuning_records;
  return OutputFiles(inputs, command.force && !reads_output).claim(command.records, tune::records_kind);
}

tune::History history_of(const CompileFlags& flags, const Destination& records) {
  tune::History history;
  for (const std::string& path : flags.tuning_records)
    std::ranges::move(read_record_file(path), std::back_inserter(history.borrowed));
  std::error_code ignored;
  if (std::filesystem::is_regular_file(records.path(), ignored) && !records.holds_another_kind())
    history.own = read_record_file(records.path());
  return history;
}

Outcome search(const TuneCommand& command, const OutputFlags& output, Stopwatch stopwatch) {
  const tune::Loader load = typical_calls(command.runner, command.inputs, command.typical_shapes);
  CompileOptions options = compile_options(command.model, command.compile, command.shapes);
  if (const auto choices = choices_for(command.model, command.quantize, options, false))
    choices->apply_to(options);
  if (options.is_checked)
    throw UsageError("a --checked build cannot be tuned", "leave the flag out; the records fit either build");
  const std::vector<std::string> targets = target_keys(options);
  if (targets.size() > 1) {
    throw Error("a fleet cannot be tuned on one machine",
                "tune with each -mcpu on a machine of its kind, and compile with all of the records");
  }
  summarize_model(command.model);  // a mistake in its name should leave no file behind

  const CompileFlags flags = without_own_records(command);
  const Destination records = claim_records(command, flags);
  const tune::History history = history_of(flags, records);
  Tuning known;
  tune::add_best(history.borrowed, known);
  tune::add_best(history.own, known);
  warn_of_other_targets(known, targets);

  TerminalMonitor monitor(command.budget, records, output, stopwatch);
  catch_interrupts();
  return tune::tune(*tune::make_measurer(command.model, options, targets.front(), load), monitor,
                    targets.front(), history, command.budget);
}

}  // namespace

ExitCode execute(const TuneCommand& command, const OutputFlags& output) {
  const Stopwatch stopwatch;
  const Outcome outcome = search(command, output, stopwatch);
  if (outcome.before == 0 && interrupting_signal == 0)
    log_warning("the budget ended before the model was compiled and timed once, so nothing was tuned");
  if (output.json) {
    print_outcome_as_json(command, outcome, stopwatch.seconds());
  } else if (!output.quiet && outcome.before > 0) {
    print_line("timed on {}", outcome.workload);
    print_table(outcome);
    print_line("wrote {} in {}: {} in {}{}", command.records, time_text(stopwatch.seconds()),
               counted(outcome.candidates, "measurement"), counted(outcome.trials, "trial"),
               outcome.resumed == 0 ? "" : fmt::format(", after {} earlier ones", outcome.resumed));
  }
  die_if_interrupted();
  return ExitCode::done;
}

}  // namespace ingot::cli
