// Finds the settings with which a model runs fastest, within a budget of time.
//
// Each trial compiles the whole model with a candidate for every kernel that matters, and times those kernels
// in place against the default's. So one trial tests many candidates, with the caches as the model leaves
// them. From time to time the winners race as one model, and are kept only if that is faster too.
#pragma once

#include "compiler/tune/database.hpp"
#include "compiler/tune/measurer.hpp"

namespace ingot::tune {

struct Outcome {
  struct Change {
    Site site;  ///< as it is by default
    Settings settings;
    double before = 0;  ///< seconds, for all of its calls
    double after = 0;
  };

  std::string workload;
  double before = 0;  ///< seconds for the model; 0 if the budget ended before it had run
  double after = 0;
  std::vector<Change> changes;  ///< the greatest saving first
  size_t trials = 0;
  size_t candidates = 0;  ///< measurements of one site's settings
  size_t resumed = 0;     ///< such measurements from earlier runs
  size_t dropped = 0;
};

/// Keeps the time, shows progress and stores the records.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Since the start of the budget.
  [[nodiscard]] virtual double seconds() const = 0;
  /// Is called several times a second, with the speedup that has held so far. False stops the search.
  virtual bool carry_on(double speedup) = 0;
  virtual void keep(const std::vector<Record>& records) = 0;
};

/// `target` is the key of the measurer's target.
Outcome tune(Measurer& measurer, Monitor& monitor, const std::string& target, const History& history,
             double budget_seconds);

}  // namespace ingot::tune
