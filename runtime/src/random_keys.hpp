// The keys that a plan's draw steps give to the kernels that make random numbers.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/src/plan.hpp"

namespace ingot::runtime {

class RandomKeys {
 public:
  /// Starts from the system's entropy.
  explicit RandomKeys(const Plan& plan);

  /// Also restarts the steps that have seeds of their own.
  void seed(uint64_t seed);
  int64_t draw(const DrawStep& step);

 private:
  uint64_t shared_state_ = 0;
  std::vector<uint64_t> draw_counts_;  // for each step
};

}  // namespace ingot::runtime
