// Losses over [batch, classes, ...], with an integer label for each of [batch, ...].
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

enum class LossReduction : uint8_t { mean, sum, none };

/// `logs` are log probabilities. `class_weights` may be undefined. The label `ignored` has no weight.
Value negative_log_likelihood(Value logs, Value labels, Value class_weights, std::optional<int64_t> ignored,
                              LossReduction reduction);

}  // namespace ingot
