#include "compiler/tune/budget.hpp"

#include <algorithm>
#include <cmath>

namespace ingot::tune {
namespace {

constexpr double margin = 1.15;  // on what is only estimated

}  // namespace

void Budget::learn_preparation(double seconds) {
  // A machine that has become much slower must not be mistaken for a hang.
  const bool is_news = preparation_ == 0 || seconds > 2 * preparation_;
  preparation_ = std::lerp(preparation_, seconds, is_news ? 1 : 0.3);
}

double Budget::baseline_race() const { return std::min(0.01 * seconds_, 1.0); }

/// It is short beside getting ready for it, since a promising candidate is measured again.
double Budget::site_race() const { return std::max(0.3 * preparation_, 0.1); }

/// It must see small gains.
double Budget::model_race() const { return std::clamp(0.03 * seconds_, 0.25, std::max(80 * run_, 3.0)); }

double Budget::race_within(double seconds) const { return seconds - margin * preparation_; }

double Budget::cost_of(double race, int fewest_runs) const {
  constexpr double pause = 0.002;  // between turns
  return margin * preparation_ + std::max(race, margin * fewest_runs * (run_ + pause));
}

}  // namespace ingot::tune
