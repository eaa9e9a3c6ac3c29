// Schedules a graph's groups for each target of a fleet, with the settings that tuning has found for them.
#pragma once

#include <unordered_map>

#include "compiler/schedule/schedule.hpp"
#include "compiler/schedule/tuning.hpp"

namespace ingot {

class Scheduler {
 public:
  Scheduler(const std::vector<Target>& targets, const Tuning& tuning);

  /// Turns to a version of a model, whose settings for the passes are filed under `model_key`. It packs
  /// weights as the earlier graphs do, so that they are stored once.
  void begin(const Graph& graph, const std::string& model_key);
  /// Whether to run one of the passes that do not always pay.
  bool runs_pass(const std::string& name);
  /// Whether to join these stages. If not, they still have the chain's key, and their knobs a number.
  bool keeps_chain(const Fusion& fusion, const Group& chain);
  /// A call for each target, or none if the group needs no kernel.
  std::vector<Call> calls_of(const Fusion& fusion, const Group& group, ScheduleOptions options);

  [[nodiscard]] const TuningReport& report() const { return report_; }

 private:
  /// Where a group's settings are filed.
  struct Place {
    std::string key;
    std::string prefix;
  };

  Site& site_of(const std::string& key);
  Settings settings_at(const Place& place, const Target& target);
  void note(const Place& place, const Call& call);

  const Graph* graph_ = nullptr;
  const std::vector<Target>& targets_;
  const Target& leader_;
  const Tuning& tuning_;
  std::string graph_key_;
  std::unordered_map<const Node*, Place> chain_places_;  ///< by the roots of their stages
  TunedKernels packings_;
  TunedKernels earlier_packings_;
  TuningReport report_;
  std::unordered_map<std::string, size_t> site_numbers_;
  size_t call_count_ = 0;
};

}  // namespace ingot
