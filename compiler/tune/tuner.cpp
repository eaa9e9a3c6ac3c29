#include "compiler/tune/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "compiler/support/error.hpp"
#include "compiler/tune/budget.hpp"
#include "compiler/tune/site_search.hpp"

namespace ingot::tune {
namespace {

using Kind = MeasureInput::Kind;
using End = MeasureResult::End;

constexpr double least_share = 0.002;  // of the model's time, for a site to be searched

class Tuner {
 public:
  Tuner(Measurer& measurer, Monitor& monitor, const std::string& target, const History& history,
        double budget)
      : measurer_(measurer),
        monitor_(monitor),
        budget_(budget),
        database_(history, target,
                  [&monitor](const std::vector<Record>& records) { monitor.keep(records); }) {}

  Outcome run() && {
    if (!take_baseline()) return {};
    take_times(base_.model_gain);
    check_recorded();
    choose_passes();
    start_searches();
    for (const double share : {0.25, 0.55}) {
      search_until(budget_.moment(share), false);
      confirm(budget_.model_race());
    }
    // Time that is too short for another trial goes to a sharper verdict.
    const bool has_more_to_try = search_until(budget_.moment(1), true);
    confirm(std::max(budget_.model_race(), has_more_to_try ? budget_.race_within(time_until(1)) : 0));
    list_changes();
    return std::move(outcome_);
  }

 private:
  [[nodiscard]] double time_until(double share) const { return budget_.moment(share) - monitor_.seconds(); }

  MeasureResult measure_within(double patience, const MeasureInput& input) {
    const double start = monitor_.seconds();
    const auto keep_waiting = [&] {
      is_stopped_ = is_stopped_ || !monitor_.carry_on(std::exp(held_.log_speedup)) ||
                    monitor_.seconds() > budget_.last_moment();
      return !is_stopped_ && monitor_.seconds() - start < patience;
    };
    MeasureResult result = measurer_.measure(input, keep_waiting);
    if (result.end == End::stopped && !is_stopped_) return {End::failed, "took too long"};
    if (result.prepare_seconds > 0) budget_.learn_preparation(result.prepare_seconds);
    return result;
  }

  MeasureResult measure(const MeasureInput& input) {
    return measure_within(budget_.patience_for(input.race_seconds), input);
  }

  /// The machine may be at fault. So a failure counts only if the default still works, and it comes again.
  MeasureResult measure_fairly(const MeasureInput& input) {
    if (MeasureResult first = measure(input); first.end != End::failed) return first;
    MeasureResult control = measure_within(budget_.last_moment(), {Kind::sites, passes_});
    if (control.end == End::failed) refuse("the default settings no longer work either: {}", control.failure);
    return control.end == End::stopped ? control : measure(input);
  }

  bool take_baseline() {
    MeasureResult result =
        measure_within(budget_.last_moment(), {Kind::baseline, passes_, budget_.baseline_race()});
    if (result.end != End::done) return false;
    base_ = std::move(result);
    outcome_.workload = base_.workload;
    database_.set_workload(base_.sites, base_.workload);
    return true;
  }

  [[nodiscard]] TunedKernels recorded_for(const std::vector<Site>& sites) const {
    TunedKernels recorded;
    for (const Site& site : sites) {
      if (database_.best().contains(site.key)) recorded[site.key] = database_.best().at(site.key);
    }
    return recorded;
  }

  /// Records from an earlier run or another model must not slow this one.
  void check_recorded() {
    const TunedKernels fitting = recorded_for(base_.sites);
    if (fitting.empty()) return;
    const MeasureResult result = measure_fairly({Kind::model, database_.best(), budget_.model_race()});
    if (result.end == End::stopped) return;
    if (result.end == End::failed || result.model_gain.is_real_loss()) {
      record_best({}, fitting);
      return;
    }
    confirmed_ = recorded_for(result.sites);
    record_best(confirmed_, {});
    take_times(result.model_gain);
  }

  /// A pass changes which kernels there are, so these are settled first, and by the whole model's time.
  void choose_passes() {
    const auto graph = std::ranges::find(base_.sites, graph_schedule, &Site::schedule);
    if (graph == base_.sites.end()) return;
    if (confirmed_.contains(graph->key)) {
      passes_[graph->key] = confirmed_[graph->key];
    } else {
      try_without_passes(*graph);
    }
    if (!passes_.empty() && !take_baseline()) passes_.clear();
  }

  /// Only what did not pay is recorded, so that a later run tries the rest again.
  void try_without_passes(const Site& graph) {
    const std::vector<Record> earlier = database_.earlier_records();
    double to_beat = 0;
    for (const Knob& knob : graph.knobs) {
      if (is_stopped_ || budget_.confirmation_cost() > time_until(0.2)) return;
      TunedKernels without = passes_;
      Settings& settings = without[graph.key];
      settings[knob.name] = "0";
      if (std::ranges::count(earlier, settings, &Record::settings) > 0) continue;
      MeasureResult result = measure({Kind::model, without, budget_.model_race() / 4});
      if (result.model_gain.is_real()) result = measure({Kind::model, without, budget_.model_race()});
      const Gain& gain = result.model_gain;
      if (gain.is_real() && gain.log_speedup >= to_beat + gain.error) {
        to_beat = gain.log_speedup;
        passes_ = std::move(without);
      } else if (result.end == End::done) {
        database_.add({{.kind = Record::Kind::trial,
                        .key = graph.key,
                        .settings = settings,
                        .speedup = std::exp(gain.log_speedup)}});
      }
    }
  }

  void start_searches() {
    double squares = 0;
    for (const auto& [key, gain] : base_.site_gains)
      squares += gain.before / base_.model_gain.before * gain.log_speedup * gain.log_speedup;
    const double noise = std::clamp(std::sqrt(squares), 0.015, 0.05);
    for (const Site& site : base_.sites) {
      if (base_.site_gains[site.key].before > least_share * base_.model_gain.before)
        searches_.emplace(site.key, SiteSearch(site, noise));
    }
    for (const Record& record : database_.earlier_records()) {
      const auto search = searches_.find(record.key);
      if (search == searches_.end()) continue;
      if (record.kind == Record::Kind::dropped) search->second.drop(record.settings);
      if (record.kind != Record::Kind::trial) continue;
      search->second.observe(record.settings, {}, std::log(record.speedup));
      ++outcome_.resumed;
    }
    for (auto& [key, search] : searches_) {
      if (database_.best().contains(key)) search.suggest(database_.best().at(key));
    }
    random_.seed(outcome_.resumed);
  }

  /// Leaves time for a confirmation. False if it ends early, for want of anything to try.
  bool search_until(double deadline, bool fills_the_time) {
    while (!is_stopped_) {
      const double reserve = winners() == confirmed_ ? 0 : budget_.confirmation_cost();
      const double room = deadline - monitor_.seconds() - reserve;
      if (room < budget_.trial_cost()) break;
      const TunedKernels candidates = next_candidates();
      if (candidates.empty()) return false;
      const bool is_last = fills_the_time && room < 2 * budget_.trial_cost();
      make_trial(candidates, is_last ? budget_.race_within(room) : budget_.site_race());
    }
    return true;
  }

  TunedKernels next_candidates() {
    TunedKernels candidates;
    if (!suspects_.empty()) {
      candidates = std::move(suspects_.front());
      suspects_.pop_front();
      return candidates;
    }
    for (auto& [key, search] : searches_) {
      if (auto settings = search.propose(random_)) candidates[key] = std::move(*settings);
    }
    return candidates;
  }

  void make_trial(const TunedKernels& candidates, double race_seconds) {
    MeasureInput input{Kind::sites, candidates, race_seconds};
    input.settings.insert(passes_.begin(), passes_.end());
    const MeasureResult result = candidates.size() == 1 ? measure_fairly(input) : measure(input);
    if (result.end == End::failed) narrow_down(candidates, result.failure);
    if (result.end == End::done) take_measurements(candidates, result);
  }

  /// One candidate has spoilt the trial for all, so each half is tried on its own.
  void narrow_down(const TunedKernels& candidates, const std::string& failure) {
    if (candidates.size() > 1) {
      const auto middle = std::next(candidates.begin(), std::ssize(candidates) / 2);
      suspects_.emplace_front(middle, candidates.end());
      suspects_.emplace_front(candidates.begin(), middle);
      return;
    }
    const auto& [key, settings] = *candidates.begin();
    searches_.at(key).drop(settings);
    database_.add({{.kind = Record::Kind::dropped, .key = key, .settings = settings, .reason = failure}});
    ++outcome_.dropped;
  }

  void take_measurements(const TunedKernels& candidates, const MeasureResult& result) {
    std::vector<Record> records;
    for (const Site& site : result.sites) {
      if (!candidates.contains(site.key)) continue;
      const double gain = result.site_gains.at(site.key).log_speedup;
      searches_.at(site.key).observe(candidates.at(site.key), site.knobs, gain);
      records.push_back({.kind = Record::Kind::trial,
                         .key = site.key,
                         .settings = settings_of(site.knobs),
                         .speedup = std::exp(gain)});
    }
    ++outcome_.trials;
    outcome_.candidates += records.size();
    database_.add(std::move(records));
  }

  /// Where the search has no winner of its own, a record that has been confirmed stays.
  [[nodiscard]] TunedKernels winners() const {
    TunedKernels winners = passes_;
    for (const auto& [key, search] : searches_) {
      if (auto winner = search.winner()) winners[key] = std::move(winner->settings);
    }
    for (const auto& [key, settings] : confirmed_) {
      if (!searches_.contains(key) || !searches_.at(key).has_refuted(settings))
        winners.emplace(key, settings);
    }
    return winners;
  }

  /// The winners are kept if the whole model is faster than by default, and no slower than it has been.
  void confirm(double race_seconds) {
    const TunedKernels settings = winners();
    const double longest_race = budget_.race_within(time_until(1.03));
    if (settings == confirmed_ || is_stopped_ || longest_race <= 0) return;
    const Gain gain = measure({Kind::model, settings, std::min(race_seconds, longest_race)}).model_gain;
    if (!gain.is_real() || gain.over(held_).is_real_loss()) return;
    record_best(settings, confirmed_);
    confirmed_ = settings;
    take_times(gain);
  }

  void take_times(const Gain& gain) {
    if (gain.before == 0) return;  // the settings changed nothing, so there was no race
    held_ = gain;
    budget_.learn_run(gain.before);
    outcome_.before = gain.before;
    outcome_.after = gain.before / std::exp(gain.log_speedup);
  }

  [[nodiscard]] double speedup_of(const std::string& key, const Settings& settings) const {
    return searches_.contains(key) ? std::exp(searches_.at(key).gain_of(settings)) : 1;
  }

  /// A key that is only in `former` goes back to the cost model.
  void record_best(TunedKernels best, const TunedKernels& former) {
    for (const auto& [key, settings] : former) best.try_emplace(key);
    std::vector<Record> records;
    for (const auto& [key, settings] : best)
      records.push_back({.key = key, .settings = settings, .speedup = speedup_of(key, settings)});
    database_.add_best(std::move(records));
  }

  void list_changes() {
    for (const Site& site : base_.sites) {
      if (!confirmed_.contains(site.key)) continue;
      const double before = base_.site_gains[site.key].before;
      const Settings& settings = confirmed_[site.key];
      outcome_.changes.push_back({site, settings, before, before / speedup_of(site.key, settings)});
    }
    std::ranges::sort(outcome_.changes, {},
                      [](const Outcome::Change& change) { return change.after - change.before; });
  }

  Measurer& measurer_;
  Monitor& monitor_;
  Budget budget_;
  Database database_;
  bool is_stopped_ = false;

  MeasureResult base_;
  TunedKernels passes_;     ///< the graph's settings, if they are not the usual ones
  TunedKernels confirmed_;  ///< the settings that have held in the whole model
  Gain held_;               ///< by them
  std::map<std::string, SiteSearch> searches_;
  std::deque<TunedKernels> suspects_;
  std::mt19937 random_;
  Outcome outcome_;
};

}  // namespace

Outcome tune(Measurer& measurer, Monitor& monitor, const std::string& target, const History& history,
             double budget_seconds) {
  return Tuner(measurer, monitor, target, history, budget_seconds).run();
}

}  // namespace ingot::tune
