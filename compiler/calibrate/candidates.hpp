// What each layer could become, as learned from the samples.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "compiler/calibrate/choices.hpp"
#include "compiler/calibrate/costs.hpp"
#include "compiler/calibrate/measuring/workbench.hpp"

namespace ingot::calibrate {

/// Is told which share of the work is done, and what is under way.
using Progress = std::function<void(double share, std::string_view task)>;

struct Candidate {
  LayerChoice choice;
  double cost = 0;
  double error = 0;  ///< the relative one of the layer's results
};

struct LayerCandidates {
  std::vector<Candidate> all;                            ///< from the cheapest up; the last is unchanged
  LayerNote::Reason obstacle = LayerNote::Reason::none;  ///< if it is alone
};

/// Also corrects each layer's rows to those of the samples.
std::vector<LayerCandidates> learn_candidates(std::vector<Layer>& layers, Precision lowest,
                                              const CycleModel& model, const Workbench& workbench,
                                              const Progress& progress);

/// For int8 without samples: scales that each run finds, and the nearest weights.
LayerCandidates guess_candidates(const Layer& layer, const CycleModel& model);

}  // namespace ingot::calibrate
