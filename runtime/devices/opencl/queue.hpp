// One Context's work on an OpenCL device: on the caller's in-order queue, or on one of its own.
#pragma once

#include <vector>

#include "runtime/devices/opencl/device.hpp"

namespace ingot::runtime::opencl {

class OpenClQueue final : public Queue {
 public:
  explicit OpenClQueue(const OpenClDevice& device);

  void begin(void* stream) override;
  /// The last run's queue is retained, so it will do.
  void resume() override {}

  Location locate(const TensorCheck& tensor, size_t bytes, bool is_written) override;
  [[nodiscard]] bool is_device_memory(const void* /*pointer*/) const override { return false; }

  [[nodiscard]] DeviceMemory allocate(size_t bytes) override { return {device_, bytes}; }
  /// The driver keeps a released buffer until the commands that use it are done.
  void retire(DeviceMemory /*memory*/) override {}

  void launch(const Launch& launch) override { enqueue(launch, current(), nullptr); }
  uint64_t nanoseconds_of(const Launch& launch) override;
  void copy(Address to, Address from, size_t bytes) override;
  void upload(Address to, std::span<const std::byte> from) override;
  void download(std::span<std::byte> to, Address from) override;

  void* lend_stream() override { return current(); }
  void submit() override { cl_.flush(current()); }
  void finish() override { cl_.finish(current()); }
  [[nodiscard]] bool is_recorded() const override { return false; }

 private:
  [[nodiscard]] Handle current() const { return callers_ ? callers_.get() : own_.get(); }
  void require_usable(Handle queue) const;
  void enqueue(const Launch& launch, Handle queue, Handle* event);

  const Driver& cl_ = driver();
  const OpenClDevice& device_;
  /// Not shared with other Contexts, since setting a kernel's arguments is not thread-safe.
  std::vector<Owned> kernels_;
  Owned own_;
  Owned callers_;
  Owned timed_;  // made for the first profile
};

}  // namespace ingot::runtime::opencl
