#include "compiler/tune/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "compiler/schedule/keys.hpp"
#include "compiler/tune/site_search.hpp"

namespace ingot::tune {
namespace {

using Kind = Experiment::Kind;

constexpr double least_share = 0.002;  // of the model's time, for a site to be searched

class Tuner {
 public:
  Tuner(Laboratory& laboratory, Bench& bench, std::string target, const std::vector<Record>& earlier, double budget)
      : laboratory_(laboratory), bench_(bench), target_(std::move(target)), earlier_(earlier), budget_(budget) {
    Tuning tuning;
    add_best(earlier, tuning);
    recorded_ = tuning[target_];
  }

  Outcome run() && {
    if (!take_baseline()) return {};
    outcome_.before = outcome_.after = base_.model_gain.before;
    check_recorded();
    choose_passes();
    start_searches();
    for (const double share : {0.25, 0.55, 1.0}) {
      while (has_time_before(share * budget_) && make_trial()) {
      }
      confirm(winners());
    }
    list_changes();
    return std::move(outcome_);
  }

 private:
  // A race of sites takes about as long as getting ready for it. One of models must see small gains.
  [[nodiscard]] double site_race_seconds() const { return std::max(0.3 * prepare_seconds_, 0.1); }
  [[nodiscard]] double model_race_seconds() const {
    return std::clamp(0.03 * budget_, 0.25, std::max(80 * outcome_.before, 3.0));
  }
  [[nodiscard]] double cost_of(double race_seconds, int fewest_runs) const {
    return 1.15 * (prepare_seconds_ + std::max(race_seconds, fewest_runs * (outcome_.before + 0.002)));
  }
  [[nodiscard]] double confirmation_cost() const { return cost_of(model_race_seconds(), 12); }

  [[nodiscard]] bool has_time_before(double deadline) const {
    const double reserve = winners() == confirmed_ ? 0 : confirmation_cost();
    return !is_stopped_ && bench_.seconds() + cost_of(site_race_seconds(), 8) + reserve < deadline;
  }

  Finding conduct(Kind kind, TunedKernels settings, double race_seconds) {
    const double last_moment = 1.05 * budget_;
    const double patience = outcome_.before == 0 ? last_moment : 3 * cost_of(race_seconds, 12) + 1;
    const double start = bench_.seconds();
    const auto keep_waiting = [&] {
      is_stopped_ = is_stopped_ || !bench_.carry_on(outcome_.after > 0 ? outcome_.before / outcome_.after : 1) ||
                    bench_.seconds() > last_moment;
      return !is_stopped_ && bench_.seconds() - start < patience;
    };
    Finding finding = laboratory_.conduct({kind, std::move(settings), race_seconds}, keep_waiting);
    if (finding.end == Finding::End::stopped && !is_stopped_) return {Finding::End::failed, "took too long"};
    if (finding.prepare_seconds > 0)
      prepare_seconds_ = std::lerp(prepare_seconds_, finding.prepare_seconds, prepare_seconds_ == 0 ? 1 : 0.3);
    return finding;
  }

  bool take_baseline() {
    Finding finding = conduct(Kind::baseline, passes_, std::min(0.01 * budget_, 1.0));
    if (finding.end != Finding::End::done) return false;
    base_ = std::move(finding);
    outcome_.workload = base_.workload;
    std::string sites;
    for (const Site& site : base_.sites) sites += site.key;
    workload_ = digest_text(sites + base_.workload);
    return true;
  }

  /// Records from an earlier run or another model must not slow this one.
  void check_recorded() {
    TunedKernels fitting;
    for (const Site& site : base_.sites) {
      if (recorded_.contains(site.key)) fitting[site.key] = recorded_[site.key];
    }
    if (fitting.empty()) return;
    const Finding finding = conduct(Kind::model, recorded_, model_race_seconds());
    if (finding.end == Finding::End::stopped) return;
    if (finding.end == Finding::End::failed || finding.model_gain.is_real_loss()) {
      record_best({}, fitting);
      return;
    }
    for (const Site& site : finding.sites) {
      if (recorded_.contains(site.key)) confirmed_[site.key] = recorded_[site.key];
    }
    take_times(finding.model_gain);
  }

  /// A pass changes which kernels there are, so these are settled first, and by the whole model's time.
  void choose_passes() {
    const auto graph = std::ranges::find(base_.sites, graph_schedule, &Site::schedule);
    if (graph == base_.sites.end()) return;
    if (confirmed_.contains(graph->key)) {
      passes_[graph->key] = confirmed_[graph->key];
    } else if (std::ranges::count(earlier_, workload_, &Record::workload) == 0) {
      double to_beat = 0;
      for (const Knob& knob : graph->knobs) {
        if (is_stopped_ || bench_.seconds() + confirmation_cost() > 0.2 * budget_) break;
        TunedKernels without = passes_;
        without[graph->key][knob.name] = "0";
        const Gain first = conduct(Kind::model, without, model_race_seconds() / 4).model_gain;
        const Gain second = first.is_real() ? conduct(Kind::model, without, model_race_seconds()).model_gain : Gain{};
        if (!second.is_real() || second.log_speedup < to_beat + second.error) continue;
        to_beat = second.log_speedup;
        passes_ = std::move(without);
      }
    }
    if (!passes_.empty() && !take_baseline()) passes_.clear();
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
    for (const Record& record : earlier_) {
      const auto search = searches_.find(record.key);
      if (search == searches_.end() || record.target != target_ || record.workload != workload_) continue;
      if (record.kind == Record::Kind::dropped) search->second.drop(record.settings);
      if (record.kind != Record::Kind::trial) continue;
      search->second.observe(record.settings, {}, std::log(record.speedup));
      ++outcome_.resumed;
    }
    for (auto& [key, search] : searches_) {
      if (recorded_.contains(key)) search.suggest(recorded_[key]);
    }
    random_.seed(outcome_.resumed);
  }

  /// False if there is nothing left to try.
  bool make_trial() {
    TunedKernels candidates;
    if (suspects_.empty()) {
      for (auto& [key, search] : searches_) {
        if (auto settings = search.propose(random_)) candidates[key] = std::move(*settings);
      }
    } else {
      candidates = std::move(suspects_.front());
      suspects_.pop_front();
    }
    if (candidates.empty()) return false;
    TunedKernels settings = candidates;
    settings.insert(passes_.begin(), passes_.end());
    const Finding finding = conduct(Kind::sites, settings, site_race_seconds());
    if (finding.end == Finding::End::failed) narrow_down(candidates, finding.failure);
    if (finding.end == Finding::End::done) take_measurements(candidates, finding);
    return true;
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
    bench_.keep({{Record::Kind::dropped, target_, key, settings, 1, workload_, failure}});
    ++outcome_.dropped;
  }

  void take_measurements(const TunedKernels& candidates, const Finding& finding) {
    std::vector<Record> records;
    for (const Site& site : finding.sites) {
      if (!candidates.contains(site.key)) continue;
      const double gain = finding.site_gains.at(site.key).log_speedup;
      searches_.at(site.key).observe(candidates.at(site.key), site.knobs, gain);
      records.push_back({Record::Kind::trial, target_, site.key, settings_of(site.knobs), std::exp(gain), workload_});
    }
    bench_.keep(records);
    ++outcome_.trials;
    outcome_.candidates += records.size();
  }

  /// Where the search has no winner of its own, a record that has been confirmed stays.
  [[nodiscard]] TunedKernels winners() const {
    TunedKernels winners = passes_;
    for (const auto& [key, search] : searches_) {
      if (auto winner = search.winner()) winners[key] = std::move(winner->settings);
    }
    for (const auto& [key, settings] : confirmed_) {
      if (!searches_.contains(key) || !searches_.at(key).has_refuted(settings)) winners.emplace(key, settings);
    }
    return winners;
  }

  void confirm(const TunedKernels& winners) {
    const double room = (1.03 * budget_ - bench_.seconds()) / 1.15 - prepare_seconds_;
    if (winners == confirmed_ || is_stopped_ || room <= 0) return;
    const Gain gain = conduct(Kind::model, winners, std::min(model_race_seconds(), room)).model_gain;
    const double held = std::log(outcome_.before / outcome_.after);
    if (!gain.is_real() || Gain{0, gain.log_speedup - held, 2 * gain.error}.is_real_loss()) return;
    record_best(winners, confirmed_);
    confirmed_ = winners;
    take_times(gain);
  }

  void take_times(const Gain& gain) {
    if (gain.before == 0) return;
    outcome_.before = gain.before;
    outcome_.after = gain.before / std::exp(gain.log_speedup);
  }

  [[nodiscard]] double speedup_of(const std::string& key, const Settings& settings) const {
    return searches_.contains(key) ? std::exp(searches_.at(key).gain_of(settings)) : 1;
  }

  /// A key that is only in `former` goes back to the cost model.
  void record_best(const TunedKernels& best, const TunedKernels& former) {
    TunedKernels changes = best;
    for (const auto& [key, settings] : former) changes.try_emplace(key);
    std::vector<Record> records;
    for (const auto& [key, settings] : changes) {
      if (recorded_[key] == settings) continue;
      recorded_[key] = settings;
      records.push_back({Record::Kind::best, target_, key, settings, speedup_of(key, settings), workload_});
    }
    std::erase_if(recorded_, [](const auto& entry) { return entry.second.empty(); });
    bench_.keep(records);
  }

  void list_changes() {
    for (const Site& site : base_.sites) {
      if (!confirmed_.contains(site.key)) continue;
      const double before = base_.site_gains[site.key].before;
      const Settings& settings = confirmed_[site.key];
      outcome_.changes.push_back({site, settings, before, before / speedup_of(site.key, settings)});
    }
    std::ranges::stable_sort(outcome_.changes, {}, [](const Outcome::Change& change) { return change.after - change.before; });
  }

  Laboratory& laboratory_;
  Bench& bench_;
  std::string target_;
  const std::vector<Record>& earlier_;
  double budget_;

  Finding base_;
  std::string workload_;
  double prepare_seconds_ = 0;
  bool is_stopped_ = false;

  TunedKernels recorded_;   ///< the file's best, for any model
  TunedKernels confirmed_;  ///< those that have held in this one
  TunedKernels passes_;     ///< the graph's settings, if they are not the usual ones
  std::map<std::string, SiteSearch> searches_;
  std::deque<TunedKernels> suspects_;
  std::mt19937 random_;
  Outcome outcome_;
};

}  // namespace

Outcome tune(Laboratory& laboratory, Bench& bench, const std::string& target, const std::vector<Record>& earlier,
             double budget_seconds) {
  return Tuner(laboratory, bench, target, earlier, budget_seconds).run();
}

}  // namespace ingot::tune
