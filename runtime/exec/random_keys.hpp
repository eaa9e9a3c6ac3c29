// The keys that a plan's draw steps give to the kernels that make random numbers.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class RandomKeys {
 public:
  /// Until it is seeded, it follows the system's entropy, which a forked child takes afresh.
  explicit RandomKeys(const Plan& plan);

  /// Also restarts the steps that have seeds of their own.
  void seed(uint64_t seed);
  int64_t draw(const DrawStep& step);
  /// Whether the step's numbers follow from a seed.
  [[nodiscard]] bool is_seeded(const DrawStep& step) const { return is_seeded_ || step.seed; }

 private:
  void take_entropy();

  uint64_t shared_state_ = 0;
  bool is_seeded_ = false;
  uint32_t entropy_generation_ = 0;    // of the process that took it
  std::vector<uint64_t> draw_counts_;  // for each step
};

}  // namespace ingot::runtime
