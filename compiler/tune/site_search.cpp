#include "compiler/tune/site_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/support/number_text.hpp"

namespace ingot::tune {
namespace {

constexpr size_t fewest_samples = 3;  // of a winner: its first was picked for being high
constexpr size_t most_samples = 8;
constexpr double least_gain = 0.005;
constexpr double least_noise = 0.005;

/// The settings that are not the cost model's. The other knobs are free to follow when one is turned.
Settings departures(const std::vector<Knob>& knobs) {
  Settings settings;
  for (const Knob& knob : knobs) {
    if (knob.value != knob.options.front()) settings[knob.name] = knob.value;
  }
  return settings;
}

/// A number is more likely to move a little than a lot.
std::string other_option(const Knob& knob, std::mt19937& random) {
  const double now = number_in<double>(knob.value).value_or(0);
  std::vector<double> weights;
  for (const std::string& option : knob.options) {
    const double next = number_in<double>(option).value_or(0);
    const double nearness = now > 0 && next > 0 ? std::min(now / next, next / now) : 0.5;
    weights.push_back(option == knob.value ? 0 : nearness);
  }
  return knob.options[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random)];
}

}  // namespace

double SiteSearch::Candidate::mean() const {
  return samples.empty() ? 0
                         : std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size());
}

SiteSearch::SiteSearch(const Site& site, double noise)
    : usual_(settings_of(site.knobs)),
      guessed_noise_(noise),
      candidates_{{usual_, {site.knobs}}},
      proposed_{Settings{}} {}

/// How much the measurements of one candidate differ. The cost model's settings are known to gain nothing.
double SiteSearch::noise() const {
  constexpr double weight_of_guess = 3;
  double squares = weight_of_guess * guessed_noise_ * guessed_noise_;
  double count = weight_of_guess;
  for (const auto& [settings, candidate] : candidates_) {
    if (candidate.samples.empty()) continue;
    const double centre = settings == usual_ ? 0 : candidate.mean();
    for (const double sample : candidate.samples) squares += (sample - centre) * (sample - centre);
    count += static_cast<double>(candidate.samples.size() - (settings == usual_ ? 0 : 1));
  }
  return std::max(std::sqrt(squares / count), least_noise);
}

double SiteSearch::bound(const Candidate& candidate, double errors) const {
  if (&candidate == &candidates_.at(usual_)) return 0;
  return candidate.mean() + errors * noise() / std::sqrt(static_cast<double>(candidate.samples.size()));
}

std::optional<SiteSearch::Winner> SiteSearch::winner() const {
  std::optional<Winner> winner;
  double to_beat = 0;
  for (const auto& [settings, candidate] : candidates_) {
    if (candidate.samples.size() < fewest_samples || candidate.mean() < least_gain) continue;
    if (const double least = bound(candidate, -2); least > to_beat) {
      to_beat = least;
      winner = {settings, candidate.mean()};
    }
  }
  return winner;
}

double SiteSearch::gain_of(const Settings& settings) const {
  const auto found = candidates_.find(settings);
  return found == candidates_.end() ? 0 : bound(found->second, 0);
}

bool SiteSearch::has_refuted(const Settings& settings) const {
  const auto found = candidates_.find(settings);
  return found == candidates_.end() ? dropped_.contains(settings) : bound(found->second, 0.5) <= 0;
}

/// The candidate that looks best, if it looks better than the winner and has not had its say yet.
std::optional<Settings> SiteSearch::worth_repeating() const {
  const auto leader = winner();
  std::optional<Settings> best;
  double to_beat = leader ? leader->log_speedup : least_gain;
  for (const auto& [settings, candidate] : candidates_) {
    if (leader && settings == leader->settings) {
      if (candidate.knobs.empty()) return settings;
    } else if (candidate.samples.size() < most_samples && bound(candidate, -0.7) > to_beat) {
      to_beat = bound(candidate, -0.7);
      best = settings;
    }
  }
  return best;
}

std::optional<Settings> SiteSearch::new_neighbour(const Candidate& start, std::mt19937& random) {
  std::vector<double> weights;
  for (const Knob& knob : start.knobs)
    weights.push_back(std::sqrt(static_cast<double>(knob.options.size() - 1)));
  if (std::reduce(weights.begin(), weights.end()) == 0) return std::nullopt;
  std::discrete_distribution<size_t> some_knob(weights.begin(), weights.end());

  // Further turns come only once single ones keep leading to what is known.
  constexpr int attempts_for_each_turn = 6;
  for (int attempt = 0; attempt < 12 * attempts_for_each_turn; ++attempt) {
    std::vector<Knob> knobs = start.knobs;
    for (int turn = 0; turn <= std::min(attempt / attempts_for_each_turn, 2); ++turn) {
      Knob& knob = knobs[some_knob(random)];
      knob.value = other_option(knob, random);
    }
    Settings settings = departures(knobs);
    const Settings whole = settings_of(knobs);
    if (candidates_.contains(whole) || dropped_.contains(whole)) continue;
    if (proposed_.insert(settings).second) return settings;
  }
  return std::nullopt;
}

std::optional<Settings> SiteSearch::propose(std::mt19937& random) {
  if (!suggestions_.empty()) {
    Settings settings = std::move(suggestions_.back());
    suggestions_.pop_back();
    return settings;
  }
  if (auto settings = worth_repeating()) return settings;

  // Mostly the best, but at times one that noise may have held back or that lies on another hill.
  std::vector<std::pair<double, const Candidate*>> starts;
  std::normal_distribution<double> luck(0, noise() / 2);
  for (const auto& [settings, candidate] : candidates_) {
    if (!candidate.knobs.empty()) starts.emplace_back(bound(candidate, -1) + luck(random), &candidate);
  }
  std::ranges::sort(starts, std::greater(), [](const auto& start) { return start.first; });
  starts.resize(std::min<size_t>(starts.size(), 3));
  for (const auto& [score, start] : starts) {
    if (auto settings = new_neighbour(*start, random)) return settings;
  }
  return std::nullopt;
}

void SiteSearch::observe(const Settings& settings, const std::vector<Knob>& knobs, double log_speedup) {
  const Settings taken = knobs.empty() ? settings : settings_of(knobs);
  // Settings from an earlier release may no longer be on offer, and would be proposed for ever.
  if (taken != settings && settings != usual_ && candidates_.contains(settings) &&
      candidates_[settings].knobs.empty())
    candidates_.erase(settings);
  Candidate& candidate = candidates_[taken];
  if (candidate.knobs.empty()) candidate.knobs = knobs;
  candidate.samples.push_back(log_speedup);
}

void SiteSearch::drop(const Settings& settings) {
  if (settings != usual_) candidates_.erase(settings);
  proposed_.insert(settings);
  dropped_.insert(settings);
}

void SiteSearch::suggest(Settings settings) {
  if (!candidates_.contains(settings) && !proposed_.contains(settings))
    suggestions_.push_back(std::move(settings));
}

}  // namespace ingot::tune
