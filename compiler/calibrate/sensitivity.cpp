#include "compiler/calibrate/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/calibrate/measuring/probes.hpp"

namespace ingot::calibrate {
namespace {

/// Beyond it, neighbours share a trial, so that the work grows no faster than the model.
constexpr int64_t most_trials = 128;

/// As many as about half a minute allows on two cores.
size_t samples_for(const std::vector<Layer>& layers, size_t trials) {
  constexpr double affordable_products = 3e12;
  constexpr double usual = 6;
  constexpr double cheap_products = 1e10;
  double products = 1;
  for (const Layer& layer : layers) products += layer.rows() * static_cast<double>(layer.weights() * trials);
  return static_cast<size_t>(
      std::max({std::min(affordable_products / products, usual), cheap_products / products, 1.0}));
}

/// The squared error of the output that has moved most.
double harm_in(const OutputErrors& errors) {
  double harm = 0;
  for (const OutputError& output : errors.all()) harm = std::max(harm, output.error * output.error);
  return std::min(harm, 1.0);
}

}  // namespace

std::vector<Ladder> measure_ladders(const std::vector<Layer>& layers,
                                    const std::vector<LayerCandidates>& candidates,
                                    const Workbench& workbench, const Progress& progress) {
  std::vector<LayerChoice> cheapest;
  std::vector<size_t> open;
  for (const LayerCandidates& layer : candidates) {
    if (layer.all.size() > 1) open.push_back(cheapest.size());
    cheapest.push_back(layer.all.front().choice);
  }
  std::vector<std::span<const size_t>> trials;
  const size_t together = ceil_div(std::ssize(open), most_trials);
  for (size_t first = 0; first < open.size(); first += together)
    trials.emplace_back(&open[first], std::min(together, open.size() - first));

  std::vector<OutputErrors> errors(trials.size());
  if (!trials.empty()) {
    progress(0, "building the model with switches");
    Switchboard switchboard(workbench, cheapest);
    const auto samples =
        workbench.seen().first(std::min(workbench.seen().size(), samples_for(layers, trials.size())));
    for (double done = 0; const std::string& sample : samples) {
      switchboard.feed(sample);
      for (size_t trial = 0; trial < trials.size(); ++trial) {
        progress(done++ / static_cast<double>(samples.size() * trials.size()),
                 "quantizing one layer at a time");
        switchboard.compare(trials[trial], errors[trial]);
      }
    }
  }

  // Where a trial has moved no label, the layers' own errors still rank them.
  constexpr double least_amplification = 1e-4;
  std::vector<double> amplifications(layers.size());
  for (size_t trial = 0; trial < trials.size(); ++trial) {
    double own = 1e-30;
    for (const size_t layer : trials[trial]) own += std::pow(candidates[layer].all.front().error, 2);
    for (const size_t layer : trials[trial])
      amplifications[layer] = harm_in(errors[trial]) / own + least_amplification;
  }
  std::vector<Ladder> ladders(layers.size());
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const auto& [choice, cost, error] : candidates[layer].all)
      ladders[layer].push_back({cost, amplifications[layer] * error * error});
  }
  return ladders;
}

}  // namespace ingot::calibrate
