#pragma once

#include <vector>

#include "compiler/calibrate/budget.hpp"
#include "compiler/calibrate/candidates.hpp"

namespace ingot::calibrate {

/// Quantizes each layer alone at its cheapest, and sees how far the outputs move. Its other candidates are
/// taken to harm in proportion to their own errors.
std::vector<Ladder> measure_ladders(const std::vector<Layer>& layers,
                                    const std::vector<LayerCandidates>& candidates,
                                    const Workbench& workbench, const Progress& progress);

}  // namespace ingot::calibrate
