#include "compiler/schedule/scheduler.hpp"

#include <fmt/core.h>

#include "compiler/schedule/gpu/few_rows/few_rows.hpp"
#include "compiler/schedule/keys.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr auto chain_knob = "chained";

void add_new_knobs(Site& site, const std::vector<Knob>& knobs, const std::string& prefix = {}) {
  for (Knob knob : knobs) {
    knob.name.insert(0, prefix);
    if (std::ranges::count(site.knobs, knob.name, &Knob::name) == 0) site.knobs.push_back(std::move(knob));
  }
}

/// The settings that decide how its weights lie in memory.
Settings packing_of(const Call& call) {
  std::vector<Knob> knobs = call.knobs;
  std::erase_if(knobs, [](const Knob& knob) { return !knob.shapes_weights; });
  return settings_of(knobs);
}

}  // namespace

Scheduler::Scheduler(const std::vector<Target>& targets, const Tuning& tuning)
    : targets_(targets), leader_(targets[leader_of(targets)]), tuning_(tuning), report_{keys_of(targets)} {}

Site& Scheduler::site_of(const std::string& key) {
  const auto [number, is_new] = site_numbers_.try_emplace(key, report_.sites.size());
  if (is_new) report_.sites.push_back({key});
  return report_.sites[number->second];
}

Settings Scheduler::settings_at(const Place& place, const Target& target) {
  const auto kernels = tuning_.find(key_of(target));
  if (kernels == tuning_.end() || !kernels->second.contains(place.key)) return {};
  report_.tuned_keys.insert(place.key);
  Settings settings;
  for (const auto& [name, value] : kernels->second.at(place.key)) {
    if (name.starts_with(place.prefix)) settings.emplace(name.substr(place.prefix.size()), value);
  }
  return settings;
}

void Scheduler::begin(const Graph& graph, const std::string& model_key) {
  graph_key_ = model_key;
  graph_ = &graph;
  chain_places_.clear();
  earlier_packings_.merge(packings_);
}

bool Scheduler::runs_pass(const std::string& name) {
  Choices choices(settings_at({graph_key_}, leader_));
  const bool runs = choices.flag(name, true);
  Site& site = site_of(graph_key_);
  site.schedule = graph_schedule;
  add_new_knobs(site, choices.knobs());
  return runs;
}

bool Scheduler::keeps_chain(const Fusion& fusion, const Group& chain) {
  const std::string key = key_of(*graph_, fusion, chain);
  Choices choices(settings_at({key}, leader_));
  const bool keeps = choices.flag(chain_knob, true);
  add_new_knobs(site_of(key), choices.knobs());
  for (size_t number = 1; const Stage& stage : chain.stages)
    chain_places_[&stage.root()] = {key, keeps ? "" : fmt::format("{}.", number++)};
  return keeps;
}

void Scheduler::note(const Place& place, const Call& call) {
  Site& site = site_of(place.key);
  if (site.calls.empty()) {
    site.schedule = call.kernel.name;
    site.nodes = call.nodes;
  }
  site.calls.push_back(call_count_++);
  add_new_knobs(site, call.knobs, place.prefix);
}

std::vector<Call> Scheduler::calls_of(const Fusion& fusion, const Group& group, ScheduleOptions options) {
  const Node& root = group.stages.front().root();
  if (root.is_plan_step() || is_assembled_in_place(*graph_, root)) return {};
  const auto in_chain = group.repeats_stages() ? chain_places_.end() : chain_places_.find(&root);
  const Place place =
      in_chain != chain_places_.end() ? in_chain->second : Place{key_of(*graph_, fusion, group)};
  const auto call_for = [&](const Target& target, Settings imposed) {
    Settings own = settings_at(place, target);
    own.erase(chain_knob);
    imposed.insert(own.begin(), own.end());
    Call call = *schedule(*graph_, fusion, group, target, options, imposed);
    if (target.gpu) call = gpu::only_for_its_rows(std::move(call), *graph_, group, options);
    if (!std::ranges::includes(settings_of(call.knobs), own)) report_.misfit_keys.insert(place.key);
    return call;
  };

  Call leading = call_for(leader_, {});
  const auto earlier = earlier_packings_.find(place.key);
  if (earlier != earlier_packings_.end() && earlier->second != packing_of(leading)) {
    leading = call_for(leader_, earlier->second);
  }
  note(place, leading);
  const Settings packing = packings_[place.key] = packing_of(leading);
  std::vector<Call> calls;
  for (const Target& target : targets_) {
    if (&target != &leader_) calls.push_back(call_for(target, packing));
  }
  calls.insert(calls.begin() + (&leader_ - targets_.data()), std::move(leading));
  return calls;
}

}  // namespace ingot
