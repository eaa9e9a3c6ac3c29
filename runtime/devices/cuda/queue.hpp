// One Context's work on an NVIDIA GPU. Launches and copies gather in a batch until the host needs them to
// have started, which for most plans is the end of the run. A batch that recurs replays as a CUDA graph.
#pragma once

#include <vector>

#include "runtime/devices/cuda/batch.hpp"
#include "runtime/devices/cuda/device.hpp"
#include "runtime/devices/cuda/graph_cache.hpp"
#include "runtime/devices/cuda/short_copies.hpp"

namespace ingot::runtime::cuda {

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(const CudaDevice& device);

  void begin(void* stream) override;
  void resume() override { begin(own_stream_.get()); }

  Location locate(const TensorCheck& tensor, size_t bytes, bool is_written) override;
  [[nodiscard]] bool is_device_memory(const void* pointer) const override;

  [[nodiscard]] DeviceMemory allocate(size_t bytes) override;
  void retire(DeviceMemory memory) override;

  void launch(const Launch& launch) override;
  uint64_t nanoseconds_of(const Launch& launch) override;
  void copy(Address to, Address from, size_t bytes) override;
  void upload(Address to, std::span<const std::byte> from) override;
  void download(std::span<std::byte> to, Address from) override;

  void* lend_stream() override;
  void submit() override;
  void finish() override;
  [[nodiscard]] bool is_recorded() const override { return is_captured_; }
  bool record_draw(Address state, int64_t key) override;

 private:
  void send_batch();
  void limit_batch();
  void refuse_if_captured(const char* need) const;

  const Driver& cu_ = driver();
  const CudaDevice& device_;
  Owned own_stream_;
  Owned last_run_;  // an event
  Owned timer_start_;
  Owned timer_stop_;
  GraphCache graphs_;
  Batch batch_;
  ShortCopies short_copies_;
  Call draw_call_{};

  Handle stream_ = nullptr;
  bool is_captured_ = false;  // by the caller, now
  bool was_captured_ = false;
  bool has_recorded_draw_ = false;  // in this run
  bool has_submitted_ = false;
  uint64_t retired_count_ = 0;
  uint64_t tensor_allocations_ = 0;  // a hash of those in this run
  /// Outgrown, but a graph of the caller's may refer to it.
  std::vector<DeviceMemory> outgrown_;
};

}  // namespace ingot::runtime::cuda
