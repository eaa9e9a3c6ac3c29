#include "compiler/tune/race.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <thread>

#include "compiler/support/stopwatch.hpp"

namespace ingot::tune {
namespace {

constexpr double least_gain = 0.003;
constexpr double errors_to_beat = 2;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// `turn` is given the pair's number, and how many runs to time.
void take_turns(std::array<LoadedPair*, 2> pairs, double seconds, size_t fewest_rounds,
                const std::function<void(size_t, size_t)>& turn) {
  constexpr double shortest_turn = 0.004;
  constexpr double longest_cached_run = 0.04;  // a longer one has pushed its own data out of the caches
  const Stopwatch timer;
  const double run_seconds = std::max(pairs[0]->run(), 1e-7);
  const auto runs = static_cast<size_t>(std::ceil(shortest_turn / run_seconds));
  double round_seconds = 0;
  for (size_t round = 0; round < fewest_rounds || timer.seconds() + round_seconds < seconds; ++round) {
    const Stopwatch of_round;
    for (const size_t number : {round % 2, 1 - round % 2}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));  // until the other's threads stop spinning
      if (run_seconds < longest_cached_run) pairs[number]->run();
      turn(number, runs);
    }
    round_seconds = of_round.seconds();
  }
}

}  // namespace

bool Gain::is_real() const { return log_speedup > std::max(errors_to_beat * error, least_gain); }

bool Gain::is_real_loss() const { return Gain{before, -log_speedup, error}.is_real(); }

Gain Gain::over(const Gain& other) const {
  // std::hypot would raise the oldest glibc that the tarball runs on.
  return {before, log_speedup - other.log_speedup, std::sqrt(error * error + other.error * other.error)};
}

Gain gain_of(const std::vector<double>& before, const std::vector<double>& after) {
  constexpr double tick = 1e-9;
  std::vector<double> logs(before.size());
  std::ranges::transform(before, after, logs.begin(),
                         [](double a, double b) { return std::log((a + tick) / (b + tick)); });
  const double middle = median_of(logs);
  for (double& log : logs) log = std::abs(log - middle);
  // For normal noise, a median errs by this many median deviations over the root of the count. A few rounds
  // understate the deviation.
  constexpr double deviations = 1.86;
  const double count = std::max(static_cast<double>(logs.size()) - 3, 0.25);
  return {median_of(before), middle, deviations * median_of(logs) / std::sqrt(count)};
}

Gain race_models(LoadedPair& base, LoadedPair& candidate, double seconds) {
  const std::array pairs{&base, &candidate};
  std::array<std::vector<double>, 2> times;
  take_turns(pairs, seconds, 4, [&](size_t number, size_t runs) {
    std::vector<double> turn(runs);
    for (double& time : turn) time = pairs[number]->run();
    times[number].push_back(median_of(turn));
  });
  return gain_of(times[0], times[1]);
}

std::map<std::string, Gain> race_sites(SitesOf base, SitesOf candidate, double seconds) {
  const std::array sides{base, candidate};
  std::array<std::map<std::string, std::vector<double>>, 2> times;
  take_turns({&base.pair, &candidate.pair}, seconds, 2, [&](size_t number, size_t runs) {
    const std::vector<double> calls = sides[number].pair.profile(runs);
    for (const Site& site : sides[number].sites) {
      double& sum = times[number][site.key].emplace_back();
      for (const size_t call : site.calls) sum += calls.at(call);
    }
  });
  std::map<std::string, Gain> gains;
  for (const auto& [key, before] : times[0]) {
    if (times[1].contains(key)) gains[key] = gain_of(before, times[1][key]);
  }
  return gains;
}

}  // namespace ingot::tune
