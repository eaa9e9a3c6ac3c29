#pragma once

#include "compiler/calibrate/rounding/curvature.hpp"

namespace ingot::calibrate {

struct RoundedLayer {
  LayerChoice choice;
  double error = 0;  ///< the mean square, summed over a row of results
};

/// Without a `curvature`, each weight gets its nearest code, and the error is not known. A symmetric grid is
/// made `headroom` times as wide as a column needs.
RoundedLayer round_weights(const Layer& layer, Precision precision, const InputCoding& coding,
                           const Curvature* curvature, float headroom = 1);

}  // namespace ingot::calibrate
