// How long measurements should take, and how long they will.
#pragma once

namespace ingot::tune {

/// All times are in seconds, and moments count from the start of the budget.
class Budget {
 public:
  explicit Budget(double seconds) : seconds_(seconds) {}

  /// The time to compile, load and check a candidate.
  void learn_preparation(double seconds);
  /// The time of one run of the model.
  void learn_run(double seconds) { run_ = seconds; }

  [[nodiscard]] double moment(double share) const { return share * seconds_; }
  /// Whatever still runs then is stopped.
  [[nodiscard]] double last_moment() const { return moment(1.05); }

  [[nodiscard]] double baseline_race() const;
  [[nodiscard]] double site_race() const;
  [[nodiscard]] double model_race() const;
  /// The race of a measurement that takes `seconds` in all. It is negative if there is no such race.
  [[nodiscard]] double race_within(double seconds) const;

  [[nodiscard]] double trial_cost() const { return cost_of(site_race(), 8); }
  [[nodiscard]] double confirmation_cost() const { return cost_of(model_race(), 12); }
  /// A measurement that takes longer is taken to hang.
  [[nodiscard]] double patience_for(double race) const { return 3 * cost_of(race, 12) + 1; }

 private:
  [[nodiscard]] double cost_of(double race, int fewest_runs) const;

  double seconds_;
  double preparation_ = 0;
  double run_ = 0;
};

}  // namespace ingot::tune
