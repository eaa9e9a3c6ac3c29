#include "compiler/calibrate/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "compiler/calibrate/measuring/probes.hpp"
#include "compiler/calibrate/rounding/balance.hpp"
#include "compiler/calibrate/rounding/coding_trial.hpp"
#include "compiler/calibrate/rounding/round_weights.hpp"
#include "compiler/support/parallel.hpp"

namespace ingot::calibrate {
namespace {

using Reason = LayerNote::Reason;
using Sight = Observer::Sight;

constexpr double half_bits = 16;

/// pmaddubsw is exact only while few sums of four weights pass 128.
float headroom_for(const CycleModel& model) { return model.saturates() ? 1.5F : 1; }

bool has_finite_weights(const Layer& layer) {
  return std::ranges::all_of(channel_energies(layer), [](double energy) { return energy < 1e30; });
}

/// One layer, while the samples pass through it.
class Study {
 public:
  Study(Layer& layer, Precision lowest, const CycleModel& model)
      : layer_(layer), lowest_(lowest), model_(model), inputs_(layer.form().channels()) {}

  void see(Sight sight, const Dense& x) {
    if (sight == Sight::energy) {
      energy_ += x(0, 0);
    } else if (sight == Sight::factors) {
      if (!covariance_) covariance_.emplace(layer_.form().groups(), layer_.form().depth(), layer_.columns());
      covariance_->add(x);
    } else {
      inputs_.add(x);
      try_codings(x);
    }
  }

  /// Fits each kind of coding to the samples so far, for the others to try. A range always looks good on the
  /// samples that set it.
  void begin_trials() {
    if (rounds_activations(lowest_) && inputs_.are_usable())
      trials_ =
          CodingTrial::for_each_of(layer_, likely_codings(layer_, inputs_, model_.rotation_for(layer_)));
  }

  LayerCandidates finish(size_t samples) {
    layer_.input_rows = static_cast<double>(inputs_.rows) / static_cast<double>(samples);
    LayerCandidates result;
    if (!covariance_ || covariance_->rows() == 0) {
      result.obstacle = Reason::unreached;
    } else if (!inputs_.are_usable() || !std::isfinite(energy_) || !has_finite_weights(layer_)) {
      result.obstacle = Reason::not_finite;
    } else {
      result.all = rounds_activations(lowest_) ? in_integers() : in_narrow_weights();
      if (result.all.empty()) result.obstacle = Reason::slower;
    }
    covariance_.reset();
    const double cost = rounds_activations(lowest_) ? model_.cycles(layer_, Precision::unchanged)
                                                    : half_bits * static_cast<double>(layer_.weights());
    result.all.push_back({.cost = cost});
    return result;
  }

 private:
  /// Of an error in each row of results.
  [[nodiscard]] double relative(double squares) const {
    const double rows = static_cast<double>(inputs_.rows) * layer_.results_per_input_row;
    return energy_ > 0 ? std::sqrt(squares * rows / energy_) : 0;
  }

  void try_codings(const Dense& x) {
    constexpr int64_t least_shared = 1 << 14;
    const auto add = [&](size_t trial) { trials_[trial].add(x); };
    if (x.rows * x.columns >= least_shared) return parallel_for(trials_.size(), add);
    for (size_t trial = 0; trial < trials_.size(); ++trial) add(trial);
  }

  /// Of the codings that pay, the kind that did best in its trial, now fitted to all of the samples. Without
  /// trials, the first is the safest.
  [[nodiscard]] std::optional<std::pair<InputCoding, double>> best_coding(float headroom) const {
    const std::vector<InputCoding> codings = likely_codings(layer_, inputs_, model_.rotation_for(layer_));
    std::optional<std::pair<InputCoding, double>> best;
    double least = HUGE_VAL;
    for (size_t i = 0; i < codings.size(); ++i) {
      if (!model_.pays(layer_, Precision::int8, codings[i])) continue;
      if (trials_.empty()) return {{codings[i], 0}};
      const double error = trials_[i].activation_error() + trials_[i].weight_error() * headroom * headroom;
      if (best && !(error < least)) continue;
      least = error;
      best = {codings[i], trials_[i].activation_error()};
    }
    return best;
  }

  std::vector<Candidate> in_integers() {
    const float headroom = headroom_for(model_);
    const auto best = best_coding(headroom);
    if (!best) return {};
    const auto& [coding, activation_error] = *best;
    const Curvature curvature(layer_, coding, *covariance_);
    auto [choice, weight_error] = round_weights(layer_, Precision::int8, coding, &curvature, headroom);
    std::vector<Candidate> all{
        {choice, model_.cycles(layer_, choice.precision, coding), relative(weight_error + activation_error)}};
    // The same weights serve. With so many steps, a fixed range can be wider than any sample needed.
    choice.precision = Precision::int16;
    if (choice.input.range) choice.input = fixed_coding(inputs_, choice.input.gains, 4);
    if (model_.pays(layer_, choice.precision, choice.input))
      all.push_back({choice, model_.cycles(layer_, choice.precision, choice.input), relative(weight_error)});
    return all;
  }

  std::vector<Candidate> in_narrow_weights() {
    InputCoding coding;
    if (!layer_.reads_table) {  // whose lookups need the weights as they are
      coding = rotated_coding(layer_, balancing_gains(inputs_.squares, channel_energies(layer_)),
                              model_.rotation_for(layer_));
    }
    const Curvature curvature(layer_, coding, *covariance_);
    std::vector<Candidate> all;
    for (const Precision precision : {Precision::int4_weights, Precision::int8_weights}) {
      if (precision < lowest_) continue;
      auto [choice, error] = round_weights(layer_, precision, coding, &curvature);
      const double bits =
          bits_per_weight(precision, layer_.form().depth()) * static_cast<double>(layer_.weights());
      all.push_back({std::move(choice), bits, relative(error)});
    }
    return all;
  }

  Layer& layer_;
  Precision lowest_;
  const CycleModel& model_;
  ChannelStatistics inputs_;
  std::optional<Covariance> covariance_;
  double energy_ = 0;
  std::vector<CodingTrial> trials_;
};

void observe(std::vector<Study>& studies, const std::vector<Layer>& layers, const Workbench& workbench,
             const Progress& progress) {
  progress(0, "building the model with probes");
  Observer observer(workbench, layers);
  const std::span<const std::string> samples = workbench.seen();
  for (size_t done = 0; done < samples.size(); ++done) {
    progress(static_cast<double>(done) / static_cast<double>(samples.size()), "running the samples");
    if (done == (2 * samples.size()) / 3) std::ranges::for_each(studies, &Study::begin_trials);
    observer.run(samples[done],
                 [&](size_t layer, Sight sight, const Dense& x) { studies[layer].see(sight, x); });
  }
}

}  // namespace

std::vector<LayerCandidates> learn_candidates(std::vector<Layer>& layers, Precision lowest,
                                              const CycleModel& model, const Workbench& workbench,
                                              const Progress& progress) {
  constexpr double observing = 0.75;
  if (layers.empty()) return {};
  std::vector<Study> studies;
  for (Layer& layer : layers) studies.emplace_back(layer, lowest, model);
  observe(studies, layers, workbench,
          [&](double share, std::string_view task) { progress(observing * share, task); });
  std::vector<LayerCandidates> all;
  for (Study& study : studies) {
    const double share = static_cast<double>(all.size()) / static_cast<double>(studies.size());
    progress(observing + (1 - observing) * share, "rounding the weights");
    all.push_back(study.finish(workbench.seen().size()));
  }
  return all;
}

LayerCandidates guess_candidates(const Layer& layer, const CycleModel& model) {
  if (!has_finite_weights(layer)) return {{{}}, Reason::not_finite};
  for (const int64_t rotation : {model.rotation_for(layer), int64_t{1}}) {
    const InputCoding coding = rotated_coding(layer, {}, rotation);
    if (model.pays(layer, Precision::int8, coding))
      return {{{round_weights(layer, Precision::int8, coding, nullptr, headroom_for(model)).choice}, {}}};
  }
  return {{{}}, Reason::slower};
}

}  // namespace ingot::calibrate
