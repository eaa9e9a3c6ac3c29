// Time and work, summed for each kernel call of a plan.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class Profile {
 public:
  struct Invocation {
    uint64_t nanoseconds = 0;
    int64_t flops = 0;
    int64_t bytes = 0;
    int64_t tasks = 1;
    size_t threads = 1;
  };

  explicit Profile(const Plan& plan);

  [[nodiscard]] const IngotCallProfile* call(size_t index) const {
    return index < calls_.size() ? &calls_[index] : nullptr;
  }

  void record(size_t index, const Invocation& invocation);
  void reset();

 private:
  std::vector<const char*> node_names_;
  std::vector<IngotCallProfile> calls_;
};

}  // namespace ingot::runtime
