// Support vector machines, as LIBSVM lays them out. Samples and support vectors are float32 rows.
//
// A classifier decides between each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
// A decision above 0 is for the first class of its pair.
#pragma once

#include <cstdint>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct SvmKernel {
  enum class Kind : uint8_t { linear, polynomial, rbf, sigmoid };

  Kind kind = Kind::linear;
  float gamma = 0;
  float offset = 0;
  float degree = 0;
};

/// [samples, vectors]
Value kernel_values(Value samples, Value vectors, const SvmKernel& kernel);

constexpr int64_t pair_count(int64_t classes) { return classes * (classes - 1) / 2; }

/// [samples, pairs], without the intercepts. The vectors are sorted by class, and `coefficients` has a row
/// for each of the other classes.
Value pairwise_decisions(Value kernel_values, Value coefficients, std::span<const int64_t> vectors_per_class);

/// [samples, classes]: how many of its pairs each class wins.
Value votes(Value decisions, int64_t classes);

/// [samples, classes], from the probability of the first class of each pair.
Value coupled_probabilities(Value pairwise, int64_t classes);

}  // namespace ingot
