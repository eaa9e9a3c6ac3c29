// The search for one site's settings. It climbs from the best so far by turning a knob or two, and measures
// a promising candidate again until the noise can no longer explain its gain.
#pragma once

#include <optional>
#include <random>
#include <set>

#include "compiler/schedule/tuning.hpp"

namespace ingot::tune {

class SiteSearch {
 public:
  struct Winner {
    Settings settings;
    double log_speedup = 0;
  };

  /// `site` has the cost model's settings. `noise` is a first guess at how far one measurement errs.
  SiteSearch(const Site& site, double noise);

  /// Nothing once all neighbours of the best have been tried.
  std::optional<Settings> propose(std::mt19937& random);
  /// `knobs` are those that the proposal led to. Without them, `settings` must name every knob.
  void observe(const Settings& settings, const std::vector<Knob>& knobs, double log_speedup);
  void drop(const Settings& settings);
  /// Has these settings proposed next.
  void suggest(Settings settings);

  [[nodiscard]] std::optional<Winner> winner() const;
  /// The mean of the logarithms of these settings' speedups, or 0 if there are none.
  [[nodiscard]] double gain_of(const Settings& settings) const;
  [[nodiscard]] bool has_refuted(const Settings& settings) const;

 private:
  struct Candidate {
    std::vector<Knob> knobs;  ///< unknown until this process has measured it
    std::vector<double> samples;

    [[nodiscard]] double mean() const;
  };

  [[nodiscard]] double noise() const;
  /// The candidate's mean gain, plus some standard errors.
  [[nodiscard]] double bound(const Candidate& candidate, double errors) const;
  [[nodiscard]] std::optional<Settings> worth_repeating() const;
  std::optional<Settings> new_neighbour(const Candidate& start, std::mt19937& random);

  Settings usual_;
  double guessed_noise_;
  std::map<Settings, Candidate> candidates_;  ///< by all of their settings
  std::set<Settings> proposed_;
  std::set<Settings> dropped_;
  std::vector<Settings> suggestions_;
};

}  // namespace ingot::tune
