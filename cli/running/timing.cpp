#include "cli/running/timing.hpp"

#include <algorithm>
#include <cmath>

#include "cli/output/console.hpp"
#include "compiler/support/stopwatch.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

Times time_at_least(Runner& runner, size_t calls, double seconds) {
  Times times;
  times.reserve(calls);
  const Stopwatch stopwatch;
  while (times.size() < calls || stopwatch.seconds() < seconds) times.push_back(runner.run());
  std::ranges::sort(times);
  return times;
}

}  // namespace

double quantile(const Times& times, double fraction) {
  const double position = fraction * static_cast<double>(times.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(times[below], times[std::min(below + 1, times.size() - 1)],
                   position - std::floor(position));
}

void warm_up(Runner& runner) {
  log_step("warmed up with " + counted(time_at_least(runner, 3, 0.2).size(), "call"));
}

Times time_calls(Runner& runner, size_t repeat) {
  return repeat != 0 ? time_at_least(runner, repeat, 0) : time_at_least(runner, 10, 1);
}

Race race(Runner& runner, Runner& baseline, size_t repeat) {
  constexpr size_t most_rounds = 20;
  const size_t rounds = repeat != 0 ? std::min(repeat, most_rounds) : most_rounds;
  Race result;
  std::vector<double> ratios;
  for (size_t round = 0; round < rounds; ++round) {
    const auto take_turn = [&](Runner& racer, Times& all) {
      time_at_least(racer, 1, 0.01);  // refills the caches, and lets the other's threads fall asleep
      const Times times = repeat != 0 ? time_at_least(racer, (repeat + round) / rounds, 0)
                                      : time_at_least(racer, 1, 1.0 / most_rounds);
      all.insert(all.end(), times.begin(), times.end());
      return quantile(times, 0.5);
    };
    const double before = take_turn(baseline, result.baseline_times);
    ratios.push_back(take_turn(runner, result.times) / before);
  }
  for (Times* samples : {&result.times, &result.baseline_times, &ratios}) std::ranges::sort(*samples);
  result.ratio = quantile(ratios, 0.5);
  return result;
}

}  // namespace ingot::cli
