#include "compiler/calibrate/budget.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

namespace ingot::calibrate {
namespace {

struct Climb {
  size_t layer = 0;
  size_t from = 0;
  size_t to = 0;
  double relief_per_cost = 0;
};

/// Along the lower convex hull of each ladder, so that a layer's later climbs are worth less.
std::vector<Climb> climbs_by_worth(const std::vector<Ladder>& ladders) {
  std::vector<Climb> climbs;
  for (size_t layer = 0; layer < ladders.size(); ++layer) {
    const Ladder& ladder = ladders[layer];
    for (size_t from = 0; from + 1 < ladder.size(); from = climbs.back().to) {
      Climb best{.relief_per_cost = -HUGE_VAL};
      for (size_t to = from + 1; to < ladder.size(); ++to) {
        const double worth = (ladder[from].harm - ladder[to].harm) / (ladder[to].cost - ladder[from].cost);
        if (!(worth < best.relief_per_cost)) best = {layer, from, to, worth};
      }
      climbs.push_back(best);
    }
  }
  std::ranges::sort(climbs, {},
                    [](const Climb& one) { return std::tuple(-one.relief_per_cost, one.layer, one.to); });
  return climbs;
}

double harm_of(const std::vector<Ladder>& ladders, const Picks& picks) {
  double harm = 0;
  for (size_t layer = 0; layer < ladders.size(); ++layer) harm += ladders[layer][picks[layer]].harm;
  return harm;
}

}  // namespace

Picks cheapest_within(const std::vector<Ladder>& ladders, double allowed) {
  const std::vector<Climb> climbs = climbs_by_worth(ladders);
  // From the top down, so that no large harm is taken from a sum and leaves its rounding error there.
  Picks picks;
  for (const Ladder& ladder : ladders) picks.push_back(ladder.size() - 1);
  double harm = 0;
  for (const auto& [layer, from, to, worth] : std::views::reverse(climbs)) {
    const double more = ladders[layer][from].harm - ladders[layer][to].harm;
    if (picks[layer] != to || harm + more > allowed || allowed <= 0) continue;
    picks[layer] = from;
    harm += more;
  }
  return picks;
}

void search_budget(const std::vector<Ladder>& ladders, double lowest_error,
                   const std::function<double(const Picks&)>& measure) {
  constexpr int usual_trials = 4;
  constexpr int most_trials = 8;
  constexpr double aim = 0.975;
  constexpr double close_enough = 0.94;
  const Picks lowest(ladders.size());
  std::map<Picks, double> errors{{lowest, lowest_error}};
  bool has_passed = false;
  double safe_harm = 0;  // the search lies between these two
  double failing_harm = harm_of(ladders, lowest);
  double harm = failing_harm;
  double error = lowest_error;

  for (int trial = 0; trial < (has_passed ? usual_trials : most_trials); ++trial) {
    double allowed = harm * std::pow(aim / error, 2);
    if (!(allowed > safe_harm && allowed < failing_harm)) allowed = (safe_harm + failing_harm) / 2;
    if (trial >= usual_trials) allowed /= 2;
    if (trial + 1 == most_trials) allowed = 0;
    const Picks picks = cheapest_within(ladders, allowed);
    if (!errors.contains(picks)) errors[picks] = measure(picks);
    error = errors.at(picks);
    harm = harm_of(ladders, picks);
    if (error > 1) {
      failing_harm = harm;
      continue;
    }
    safe_harm = allowed;
    has_passed = true;
    if (error > close_enough) break;
  }
}

}  // namespace ingot::calibrate
