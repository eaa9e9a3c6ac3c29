// Two compiled pairs, timed in turns so that the machine's drift cancels out.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/tuning.hpp"

namespace ingot::tune {

/// A pair that is loaded, with its typical inputs.
class LoadedPair {
 public:
  virtual ~LoadedPair() = default;

  /// Runs once on each of the inputs. Gives the seconds that this took.
  virtual double run() = 0;
  /// The same some times. Gives the seconds of each of the plan's calls, for one time.
  virtual std::vector<double> profile(size_t runs) = 0;
  /// How its results differ from `other`'s, in words. Empty if they match. Neither may have been timed yet.
  [[nodiscard]] virtual std::string difference_from(const LoadedPair& other) const = 0;
  /// "2 threads, ids [1, 128]"
  [[nodiscard]] virtual std::string workload() const = 0;
};

struct Gain {
  double before = 0;  ///< seconds
  double log_speedup = 0;
  double error = 0;  ///< the standard one, of `log_speedup`

  [[nodiscard]] bool is_real() const;
  [[nodiscard]] bool is_real_loss() const;
  /// `other` is of another race against the same default.
  [[nodiscard]] Gain over(const Gain& other) const;
};

/// From the times of each round.
Gain gain_of(const std::vector<double>& before, const std::vector<double>& after);

/// Times whole runs, as users see them, for about `seconds`.
Gain race_models(LoadedPair& base, LoadedPair& candidate, double seconds);

struct SitesOf {
  LoadedPair& pair;
  const std::vector<Site>& sites;
};
/// Times each kernel where it runs, after all that comes before it in the model. Gives the sites that both
/// have, by their keys.
std::map<std::string, Gain> race_sites(SitesOf base, SitesOf candidate, double seconds);

}  // namespace ingot::tune
