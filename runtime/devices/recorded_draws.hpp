// The draw steps of runs that the caller records into a graph. The host takes no part in a replay, so the
// device has to make the keys new.
#pragma once

#include <cstdint>

#include "runtime/devices/device.hpp"

namespace ingot::runtime {

class RecordedDraws {
 public:
  RecordedDraws(const Plan& plan, const Device& device);

  /// Gives what the kernels take in place of `key`. A pair that cannot renew its keys is refused unless
  /// `is_seeded`.
  int64_t record(Queue& queue, const DrawStep& step, int64_t key, bool is_seeded);

  /// Starts the replays' keys again.
  void seed(uint64_t seed);

 private:
  /// As the draw kernel of library.h has it.
  struct State {
    uint64_t key = 0;
    uint64_t count = 0;
  };

  void write_counts(uint64_t count);

  const Device& device_;
  size_t draw_count_;
  DeviceMemory states_;  // one for each step
  bool has_recorded_ = false;
  uint64_t first_seed_ = 0;  // the one that counts of 0 belong to
};

}  // namespace ingot::runtime
