#include "compiler/calibrate/candidates.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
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
float headroom_for(const CycleModel& model) {
  return model.saturates() ? (getenv("LAB_HEAD") ? atof(getenv("LAB_HEAD")) : 1.5F) : 1;
}

bool has_finite_weights(const Layer& layer) {
  return std::ranges::all_of(channel_energies(layer), [](double energy) { return energy < 1e30; });
}

/// One layer, while the samples pass through it twice.
class Study {
 public:
  Study(Layer& layer, Precision lowest, const CycleModel& model)
      : layer_(layer), lowest_(lowest), model_(model), inputs_(layer.form().channels()) {}

  void gather(Sight sight, const Dense& x) {
    if (sight == Sight::inputs) inputs_.add(x);
    if (sight == Sight::energy) energy_ += x(0, 0);
    if (sight != Sight::factors) return;
    if (!covariance_) covariance_.emplace(layer_.form().groups(), layer_.form().depth(), layer_.columns());
    covariance_->add(x);
  }

  /// Gives whether there is anything to try.
  bool prepare_trials(size_t samples) {
    layer_.input_rows = static_cast<double>(inputs_.rows) / static_cast<double>(samples);
    if (!covariance_ || covariance_->rows() == 0) {
      obstacle_ = Reason::unreached;
    } else if (!inputs_.are_usable() || !std::isfinite(energy_) || !has_finite_weights(layer_)) {
      obstacle_ = Reason::not_finite;
    } else if (rounds_activations(lowest_)) {
      std::vector<InputCoding> codings = likely_codings(layer_, inputs_, model_.rotation_for(layer_));
      std::erase_if(codings,
                    [&](const InputCoding& coding) { return !model_.pays(layer_, lowest_, coding); });
      trials_ = CodingTrial::for_each_of(layer_, codings);
      if (trials_.empty()) obstacle_ = Reason::slower;
    }
    return !trials_.empty();
  }

  void try_codings(const Dense& x) {
    constexpr int64_t least_shared = 1 << 14;
    const auto add = [&](size_t trial) { trials_[trial].add(x); };
    if (x.rows * x.columns >= least_shared) return parallel_for(trials_.size(), add);
    for (size_t trial = 0; trial < trials_.size(); ++trial) add(trial);
  }

  LayerCandidates candidates() {
    LayerCandidates result{.obstacle = obstacle_};
    if (obstacle_ == Reason::none)
      result.all = rounds_activations(lowest_) ? in_integers() : in_narrow_weights();
    covariance_.reset();
    result.all.push_back({.cost = rounds_activations(lowest_)
                                      ? model_.cycles(layer_, Precision::unchanged)
                                      : half_bits * static_cast<double>(layer_.weights())});
    return result;
  }

 private:
  /// Of an error in each row of results.
  [[nodiscard]] double relative(double squares) const {
    const double rows = static_cast<double>(inputs_.rows) * layer_.results_per_input_row;
    return energy_ > 0 ? std::sqrt(squares * rows / energy_) : 0;
  }

  std::vector<Candidate> in_integers() {
    const float headroom = headroom_for(model_);
    const CodingTrial& best = *std::ranges::min_element(trials_, {}, [&](const CodingTrial& trial) {
      return trial.activation_error() + trial.weight_error() * headroom * headroom;
    });
    const Curvature curvature(layer_, best.coding(), *covariance_);
    auto [choice, weight_error] = round_weights(layer_, Precision::int8, best.coding(), &curvature, headroom);
    std::vector<Candidate> all{{choice, model_.cycles(layer_, choice.precision, choice.input),
                                relative(weight_error + best.activation_error())}};
    // The same weights serve. With so many steps, a fixed range can be wider than any sample needed.
    choice.precision = Precision::int16;
    if (choice.input.range) choice.input = fixed_coding(inputs_, choice.input.gains, 4);
    if (model_.pays(layer_, choice.precision, choice.input))
      all.push_back({choice, model_.cycles(layer_, choice.precision, choice.input), relative(weight_error)});
    return all;
  }

  std::vector<Candidate> in_narrow_weights() {
    InputCoding coding;
    if (!layer_.reads_table && !getenv("LAB_NOGAIN"))
      coding.gains = balancing_gains(inputs_.squares, channel_energies(layer_));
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
  Reason obstacle_ = Reason::none;
};

void observe(std::vector<Study>& studies, const std::vector<Layer>& layers, const Workbench& workbench,
             const Progress& progress) {
  progress(0, "building the model with probes");
  Observer observer(workbench, layers);
  const auto run_samples = [&](double start, std::string_view task, const Observer::Watcher& watcher) {
    for (double done = 0; const std::string& sample : workbench.seen()) {
      progress(start + done++ / static_cast<double>(2 * workbench.seen().size()), task);
      observer.run(sample, watcher);
    }
  };
  run_samples(0, "running the samples",
              [&](size_t layer, Sight sight, const Dense& x) { studies[layer].gather(sight, x); });
  bool has_trials = false;
  for (Study& study : studies) has_trials |= study.prepare_trials(workbench.seen().size());
  if (!has_trials) return;
  run_samples(0.5, "trying ranges", [&](size_t layer, Sight sight, const Dense& x) {
    if (sight == Sight::inputs) studies[layer].try_codings(x);
  });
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
    all.push_back(study.candidates());
  }
  return all;
}

LayerCandidates guess_candidates(const Layer& layer, const CycleModel& model) {
  if (!has_finite_weights(layer)) return {{{}}, Reason::not_finite};
  for (const int64_t rotation : {model.rotation_for(layer), int64_t{1}}) {
    const InputCoding coding = run_time_coding(layer, {}, rotation);
    if (model.pays(layer, Precision::int8, coding))
      return {{{round_weights(layer, Precision::int8, coding, nullptr, headroom_for(model)).choice}, {}}};
  }
  return {{{}}, Reason::slower};
}

}  // namespace ingot::calibrate
