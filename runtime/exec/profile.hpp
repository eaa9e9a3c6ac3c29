// Time and work, summed for each kernel call of a plan.
#pragma once

#include <ingot/ingot.h>

#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class Profile {
 public:
  explicit Profile(const Plan& plan);

  [[nodiscard]] const IngotCallProfile* call(size_t index) const {
    return index < calls_.size() ? &calls_[index] : nullptr;
  }

  void record(size_t index, uint64_t nanoseconds, int64_t flops, int64_t bytes);
  void reset();

 private:
  std::vector<const char*> node_names_;
  std::vector<IngotCallProfile> calls_;
};

}  // namespace ingot::runtime
