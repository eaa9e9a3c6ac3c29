// What a compile takes from tuning, and what it tells the tuner.
#pragma once

#include <set>

#include "compiler/schedule/choices.hpp"

namespace ingot {

/// By the keys of keys.hpp: a kernel's, or the graph's.
using TunedKernels = std::map<std::string, Settings>;
/// By the key of the target.
using Tuning = std::map<std::string, TunedKernels>;

/// The schedule of the site that stands for the whole graph. Its knobs are passes.
inline constexpr std::string_view graph_schedule = "graph";

/// All of a model's work that has one key, and so one set of settings.
struct Site {
  std::string key;
  std::string schedule;            ///< "winograd"
  std::vector<std::string> nodes;  ///< of its first call
  std::vector<Knob> knobs;
  std::vector<size_t> calls;  ///< in the plan; none for the graph's site

  bool operator==(const Site&) const = default;
};

struct TuningReport {
  std::vector<std::string> target_keys;
  std::vector<Site> sites;            ///< of a fleet, its leader's
  std::set<std::string> tuned_keys;   ///< that had settings
  std::set<std::string> misfit_keys;  ///< that had one which no template offered
};

}  // namespace ingot
