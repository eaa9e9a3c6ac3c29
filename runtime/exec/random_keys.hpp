// The keys that a plan's draw steps give to the kernels that make random numbers.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"

namespace ingot::runtime {

class RandomKeys {
 public:
  using Counts = std::span<std::atomic<uint64_t>>;  ///< of the draws, for each step

  /// Until it is seeded, it follows the system's entropy, which a forked child takes afresh. `gpu` is null
  /// for a model that runs on the CPU. It counts its own draws if `shared_counts` is empty.
  RandomKeys(const Plan& plan, GpuExecutor* gpu, Counts shared_counts);

  /// Also restarts the steps that have seeds of their own, unless their counts are shared.
  void seed(uint64_t seed);
  int64_t draw(const DrawStep& step);

 private:
  /// As the draw kernel of library.h has it.
  struct ReplayState {
    uint64_t key = 0;
    uint64_t count = 0;
  };

  void take_entropy();
  int64_t record(const DrawStep& step, int64_t key);
  void restart_replays(uint64_t count);

  uint64_t shared_state_ = 0;
  bool is_seeded_ = false;
  uint32_t entropy_generation_ = 0;  // of the process that took it
  std::vector<std::atomic<uint64_t>> own_counts_;
  Counts draw_counts_;  // those, or the shared ones

  // The host takes no part when the caller replays a recorded run, so the device has to make the keys new.
  GpuExecutor* cuda_;           // null unless the plan draws, and is for CUDA
  DeviceMemory replay_states_;  // one for each step
  bool has_recorded_ = false;
  uint64_t first_seed_ = 0;  // the one that replay counts of 0 belong to
};

}  // namespace ingot::runtime
