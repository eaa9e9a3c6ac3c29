// How a layer's results err for an error e in a column of its weights: by e'Ce, where C is the covariance of
// the coded input. With C = U'DU and U upper triangular with ones on its diagonal, that is
//
//     the sum over k of  D[k] (e[k] + the sum over j > k of U[k, j] e[j])^2
//
// So the weights are rounded from the last to the first, and each makes up for the errors before it. This is
// GPTQ. The largest inputs come last in the order, so that most weights are left to make up for theirs.
#pragma once

#include <vector>

#include "compiler/calibrate/layers.hpp"
#include "compiler/calibrate/statistics/moments.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot::calibrate {

/// Factors are numbered through the depth of one group after the other.
struct Curvature {
  struct Block {
    std::vector<int64_t> order;  ///< of its factors
    Matrix feedback;             ///< U, in that order
  };

  /// Uses up the covariance, which is of the input as it is.
  Curvature(const Layer& layer, const InputCoding& coding, Covariance& covariance);

  std::vector<Block> blocks;  ///< equally many for each group
  std::vector<float> pivots;  ///< D, for each factor
  std::vector<float> means;
};

}  // namespace ingot::calibrate
