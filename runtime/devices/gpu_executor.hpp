// Carries out the steps of a plan that involve the GPU, and owns a Context's working memory there.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/device.hpp"
#include "runtime/devices/gpu_model.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class GpuExecutor {
 public:
  /// Allocates an arena that suits each of the plans.
  GpuExecutor(std::span<const Plan> plans, const GpuModel& model);

  /// Gives a frame the addresses that never change.
  void place_weights(const Plan& plan, Frame& frame) const;
  /// Starts a run: the steps from here on are this plan's. Waits if another's kernels may yet report an
  /// error.
  void enter(const Plan& plan, Frame& frame);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] Queue& queue() { return *queue_; }
  /// Where empty tensors point, so that no buffer is ever null.
  [[nodiscard]] Address nowhere() const { return status_.address(); }

  void launch(const Call& call) { queue_->launch(prepare(call)); }
  uint64_t nanoseconds_of(const Call& call) { return queue_->nanoseconds_of(prepare(call)); }
  void allocate(BufferIndex buffer, size_t bytes, bool keep);
  /// Waits, unless both buffers are on the GPU.
  void copy(const CopyStep& step, size_t bytes, size_t to_offset);
  /// Waits.
  void clear(Address memory, size_t bytes);
  /// Waits.
  int64_t read(const ReadStep& step);

  /// Also frees the growable blocks. The next run allocates them again.
  void release_arena();

  /// Finishes the queue, and throws the first error that a kernel has reported since the last wait.
  void wait();

 private:
  Launch prepare(const Call& call);
  [[noreturn]] void report(int32_t status);

  const GpuModel& model_;
  const Device& device_;
  const Plan* plan_ = nullptr;  // of the last run
  Frame* frame_ = nullptr;
  size_t arena_bytes_ = 0;
  std::unique_ptr<Queue> queue_;
  DeviceMemory status_;
  DeviceMemory arena_;
  std::vector<DeviceBlock> blocks_;
  std::vector<Address> buffer_arguments_;
  std::vector<int64_t> size_arguments_;
  // Not on the stack: if a wait fails, a download may still be on its way to these.
  int32_t fetched_status_ = 0;
  int64_t fetched_size_ = 0;
};

}  // namespace ingot::runtime
