// Launches and copies that have not been sent to the driver yet, with all of their arguments.
// Equal batches do the same thing, so a CUDA graph of one can stand in for the other.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "runtime/devices/cuda/driver.hpp"
#include "runtime/devices/device.hpp"

namespace ingot::runtime::cuda {

/// The shared memory that a launch must ask for, since its kernel cannot declare so much.
unsigned dynamic_shared_bytes(const Call& call);

class Batch {
 public:
  void add_launch(Handle function, const Launch& launch);
  /// A graph's copy is tied to the allocations, not just their addresses: `allocations` tells them apart.
  void add_copy(Pointer to, Pointer from, size_t bytes, uint64_t allocations);
  void clear();

  [[nodiscard]] size_t command_count() const { return command_count_; }
  [[nodiscard]] const std::vector<uint64_t>& words() const { return words_; }

  /// The context must be current.
  void enqueue(Handle stream, bool allows_early_starts = true);

 private:
  /// A launch is its function, blocks, call, number of parameters, and then those.
  /// A copy is 0, its destination, source, bytes and allocations.
  std::vector<uint64_t> words_;
  size_t command_count_ = 0;
  std::vector<void*> parameters_;
};

/// Folds a word into a hash.
constexpr uint64_t mix(uint64_t hash, uint64_t word) {
  return (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15;
}

}  // namespace ingot::runtime::cuda
