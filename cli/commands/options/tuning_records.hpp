// --tuning-records
#pragma once

#include <string>
#include <vector>

#include "cli/output/json.hpp"
#include "compiler/schedule/tuning.hpp"
#include "compiler/tune/records.hpp"

namespace ingot::cli {

/// Warns of the lines that it skips.
std::vector<tune::Record> read_record_file(const std::string& path);

/// A later file's records replace an earlier one's.
Tuning read_tuning(const std::vector<std::string>& paths);

void warn_of_other_targets(const Tuning& tuning, const std::vector<std::string>& target_keys);

/// Of all that a compile has left unapplied.
void warn_of_unused(const Tuning& tuning, const TuningReport& report);

/// As a record holds it: an integer, or else a string.
Json setting_json(const std::string& value);

/// A key, with the knobs that a record for it may set.
Json site_json(const Site& site);

}  // namespace ingot::cli
