#include "cli/commands/options/tuning_records.hpp"

#include <algorithm>

#include "cli/output/console.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {

std::vector<tune::Record> read_record_file(const std::string& path) {
  tune::RecordFile file = tune::read_records(path);
  for (const std::string& warning : file.warnings) log_warning(warning);
  return std::move(file.records);
}

Tuning read_tuning(const std::vector<std::string>& paths) {
  Tuning tuning;
  for (const std::string& path : paths) tune::add_best(read_record_file(path), tuning);
  return tuning;
}

void warn_of_other_targets(const Tuning& tuning, const std::vector<std::string>& target_keys) {
  for (const auto& [target, kernels] : tuning) {
    if (kernels.empty() || std::ranges::count(target_keys, target) > 0) continue;
    log_warning(fmt::format("{} for another target not applied\n  theirs: {}\n  this one: {}",
                            counted(kernels.size(), "tuning record"), target, join(target_keys, "; ")));
  }
}

void warn_of_unused(const Tuning& tuning, const TuningReport& report) {
  warn_of_other_targets(tuning, report.target_keys);
  for (const std::string& key : report.misfit_keys)
    log_warning("a tuning record has settings that its kernel does not take, and those were not applied: " +
                key);
  const auto has_records = [&](const std::string& target) {
    return tuning.contains(target) && !tuning.at(target).empty();
  };
  if (report.tuned_keys.empty() && std::ranges::any_of(report.target_keys, has_records))
    log_warning("no tuning record is for a kernel of this model; tune it with the same shapes and flags");
}

Json setting_json(const std::string& value) {
  const auto number = number_in<int64_t>(value);
  return number ? Json(*number) : Json(value);
}

Json site_json(const Site& site) {
  const auto knob_json = [](const Knob& knob) {
    return Json::object({{"name", knob.name},
                         {"value", setting_json(knob.value)},
                         {"options", Json::array(knob.options, setting_json)}});
  };
  return Json::object(
      {{"key", site.key}, {"kernel", site.schedule}, {"knobs", Json::array(site.knobs, knob_json)}});
}

}  // namespace ingot::cli
