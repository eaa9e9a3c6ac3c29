// Sums a library's weights on several cores. It starts on the file, while the caller is still reading the
// graph, and goes on where the library is loaded, which spares the first run those page faults.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/os/file.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class WeightsCheck {
 public:
  WeightsCheck() = default;
  WeightsCheck(const WeightsCheck&) = delete;
  WeightsCheck& operator=(const WeightsCheck&) = delete;
  ~WeightsCheck() { stop(); }

  /// Optional. It does nothing for a file that is small or is no library, which the load goes on to refuse.
  void start(const std::string& library_path);
  /// Does the rest of the work, or all of it.
  bool matches(std::span<const std::byte> loaded, const Checksums& checksums);

 private:
  void stop();
  void work();

  Mapping file_{nullptr, {}};
  const std::byte* in_file_ = nullptr;
  std::vector<pthread_t> helpers_;

  size_t bytes_ = 0;
  size_t unpacked_bytes_ = 0;  // known once `loaded_` is
  std::atomic<const std::byte*> loaded_ = nullptr;
  std::atomic<size_t> next_offset_ = 0;
  std::atomic<uint64_t> sum_ = 0;
};

}  // namespace ingot::runtime
