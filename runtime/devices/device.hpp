// What the runtime needs from a GPU. cuda/ and opencl/ each implement these two classes.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "runtime/plan/frame.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {

class Queue;

/// A GPU with a model's kernels loaded. Immutable, so threads may share it.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual DLDevice id() const = 0;
  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual size_t max_allocation_bytes() const = 0;
  [[nodiscard]] virtual int64_t max_blocks(size_t threads) const = 0;

  /// Use DeviceMemory in place of these two.
  [[nodiscard]] virtual Address allocate(size_t bytes) const = 0;
  virtual void release(Address memory) const noexcept = 0;

  /// These return when the copy is done, and are not ordered with any Queue.
  virtual void write(Address to, std::span<const std::byte> from) const = 0;
  virtual void read(std::span<std::byte> to, Address from) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue() const = 0;

  /// Calls an external function in this device's context, which it adds to the arguments.
  virtual int32_t call(IngotFunction& function, IngotCall& arguments) const = 0;
};

/// One allocation, or none.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const Device& device, size_t bytes);
  DeviceMemory(DeviceMemory&& other) noexcept { *this = std::move(other); }
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;
  ~DeviceMemory();

  [[nodiscard]] Address address() const { return address_; }
  /// At least what was asked for, and 0 only when there is no allocation.
  [[nodiscard]] size_t capacity() const { return capacity_; }

 private:
  const Device* device_ = nullptr;
  Address address_;
  size_t capacity_ = 0;
};

/// A call with its arguments. library.h gives their order.
struct Launch {
  const Call& call;
  int64_t blocks;
  std::span<const Address> buffers;
  std::span<const int64_t> sizes;
  Address status;
};

/// Where a caller's tensor is.
struct Location {
  Address address;
  Address in_allocation;  // the same byte, spelled so that overlapping tensors have equal handles
  bool suits_kernels;     // if not, it can only be copied
};

/// One Context's work on a Device. All of it happens in order, even when the stream changes between runs.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Starts a run on the caller's stream. submit() or finish() ends it.
  virtual void begin(void* stream) = 0;
  /// The same, on any stream that is sure to exist still.
  virtual void resume() = 0;

  /// Refuses a tensor that is not `bytes` of this device's memory.
  virtual Location locate(const TensorCheck& tensor, size_t bytes, bool is_written) = 0;
  /// False if it is not, or if the driver cannot tell.
  [[nodiscard]] virtual bool is_device_memory(const void* pointer) const = 0;

  [[nodiscard]] virtual DeviceMemory allocate(size_t bytes) = 0;
  /// Frees memory that enqueued work may still use.
  virtual void retire(DeviceMemory memory) = 0;

  virtual void launch(const Launch& launch) = 0;
  /// Launches, waits, and returns the time by the device's clock.
  virtual uint64_t nanoseconds_of(const Launch& launch) = 0;
  virtual void copy(Address to, Address from, size_t bytes) = 0;
  /// The host's memory is in use until finish().
  virtual void upload(Address to, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, Address from) = 0;

  /// The run's stream, with all work so far on it, for an external function to add its own.
  virtual void* lend_stream() = 0;
  /// Sends the work on its way.
  virtual void submit() = 0;
  /// Also waits for it.
  virtual void finish() = 0;
  /// While the caller records the stream into a graph, nothing runs, so nothing can be awaited.
  [[nodiscard]] virtual bool is_recorded() const = 0;
  /// Records a launch of the draw kernel of library.h. False if the pair has none.
  virtual bool record_draw(Address /*state*/, int64_t /*key*/) { return false; }
};

/// Device memory that only grows.
class DeviceBlock {
 public:
  [[nodiscard]] Address address() const { return memory_.address(); }
  [[nodiscard]] size_t capacity() const { return memory_.capacity(); }

  /// Makes room for `bytes`. Growing loses the content unless `keep` is set.
  Address reserve(Queue& queue, size_t bytes, bool keep = false);
  /// Frees it, once enqueued work is done with it.
  void retire(Queue& queue) { queue.retire(std::move(memory_)); }

 private:
  DeviceMemory memory_;
};

}  // namespace ingot::runtime
