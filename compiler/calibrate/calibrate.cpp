#include "compiler/calibrate/calibrate.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "compiler/calibrate/sensitivity.hpp"

namespace ingot::calibrate {
namespace {

using Reason = LayerNote::Reason;

/// Timings on a busy machine differ by a little anyway.
constexpr double least_speedup = 0.97;

std::vector<Layer> layers_of(const Graph& graph, const CompileOptions& options, Precision lowest) {
  std::vector<Layer> layers = find_layers(graph_to_quantize(graph, options));
  std::erase_if(layers, [&](const Layer& layer) {
    return !rounds_activations(lowest) &&
           !is_worth_narrow_codes({layer.form().depth(), layer.columns()}, {0});
  });
  return layers;
}

/// `choices` with a candidate for each layer. Those above their cheapest are so for `reason`.
Choices with_picks(Choices choices, const std::vector<Layer>& layers,
                   const std::vector<LayerCandidates>& candidates, const Picks& picks, Reason reason) {
  for (size_t i = 0; i < layers.size(); ++i) {
    const Candidate& candidate = candidates[i].all[picks[i]];
    LayerNote note{layers[i].nodes, layers[i].weights()};
    if (candidate.choice.precision != Precision::unchanged) {
      note.bits = bits_per_weight(candidate.choice.precision, layers[i].form().depth());
    } else {
      note.bits = choices.other_weights == WeightType::float16 ? 16 : layers[i].form().stored_bits();
    }
    if (choices.measurement) note.error = candidate.error;
    note.reason = picks[i] > 0 ? reason : candidates[i].obstacle;
    choices.layers.push_back(candidate.choice);
    choices.notes.push_back(std::move(note));
  }
  return choices;
}

class Calibration {
 public:
  Calibration(const std::string& model_path, const CompileOptions& options, const Request& request)
      : request_(request),
        workbench_(model_path, options, request.load, request.samples, request.source),
        layers_(layers_of(workbench_.graph(), options, request.lowest)),
        candidates_(learn_candidates(layers_, request.lowest, CycleModel(targets_of(options), layers_),
                                     workbench_, between(0.05, 0.5))) {}

  Choices run() {
    const Picks lowest(layers_.size());
    request_.progress(0.5, "measuring the build");
    const double error = measure(lowest);
    if (error > 1) {
      double share = 0.75;
      search_budget(measure_ladders(layers_, candidates_, workbench_, between(0.55, share)), error,
                    [&](const Picks& picks) {
                      request_.progress(share, "searching for the cheapest build within the budget");
                      share += (0.95 - share) / 3;
                      return measure(picks);
                    });
    }
    if (!best_) return float_build(Reason::budget);
    if (best_->choices.is_float_build()) return best_->choices;
    request_.progress(0.95, "timing the build");
    const std::optional<double> speedup = workbench_.speedup(*best_->build);
    if (rounds_activations(request_.lowest) && speedup.value_or(1) < least_speedup)
      return float_build(Reason::slower);
    best_->choices.measurement->speedup = speedup;
    return best_->choices;
  }

 private:
  struct Passed {
    double cost = 0;
    Choices choices;
    std::unique_ptr<Build> build;
  };

  [[nodiscard]] Progress between(double start, double end) const {
    return [=, this](double share, std::string_view task) {
      request_.progress(start + share * (end - start), task);
    };
  }

  [[nodiscard]] Choices choices_for(const Picks& picks, WeightType other_weights, Reason reason) const {
    const Measurement measurement{request_.budget, workbench_.seen().size(), workbench_.held_out().size(),
                                  workbench_.runs_target(), workbench_.float_weight_bytes()};
    return with_picks({.lowest = request_.lowest, .other_weights = other_weights, .measurement = measurement},
                      layers_, candidates_, picks, reason);
  }

  [[nodiscard]] Choices float_build(Reason reason) const {
    Picks highest;
    for (const LayerCandidates& layer : candidates_) highest.push_back(layer.all.size() - 1);
    return choices_for(highest, WeightType::as_given, reason);
  }

  /// Gives the error as a multiple of the budget, and keeps the cheapest build that is within it.
  double measure(const Picks& picks) {
    Passed trial{.choices = choices_for(picks, request_.other_weights, Reason::budget)};
    for (size_t i = 0; i < picks.size(); ++i) trial.cost += candidates_[i].all[picks[i]].cost;
    std::vector<OutputError>& outputs = trial.choices.measurement->outputs;
    if (!trial.choices.is_float_build()) {
      CompileOptions chosen;
      trial.choices.apply_to(chosen);
      trial.build = workbench_.build(chosen.quantizer, chosen.weights);
      outputs = workbench_.errors(*trial.build);
    }
    const double bound = worst_of(outputs).bound;
    if (bound <= request_.budget && (!best_ || trial.cost < best_->cost)) best_ = std::move(trial);
    return bound == 0 ? 0 : bound / request_.budget;
  }

  const Request& request_;
  Workbench workbench_;
  std::vector<Layer> layers_;
  std::vector<LayerCandidates> candidates_;
  std::optional<Passed> best_;
};

}  // namespace

Choices choose_with_samples(const std::string& model_path, const CompileOptions& options,
                            const Request& request) {
  request.progress(0, "building the float model");
  return Calibration(model_path, options, request).run();
}

Choices choose_without_samples(const std::string& model_path, const CompileOptions& options) {
  const std::vector<Layer> layers =
      layers_of(import_for(model_path, options).versions.front(), options, Precision::int8);
  const CycleModel model(targets_of(options), layers);
  std::vector<LayerCandidates> candidates;
  for (const Layer& layer : layers) candidates.push_back(guess_candidates(layer, model));
  return with_picks({.other_weights = options.weights}, layers, candidates, Picks(layers.size()),
                    Reason::none);
}

}  // namespace ingot::calibrate
