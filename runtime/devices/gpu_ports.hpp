// Gives each input and output an address on the GPU. That is the tensor's own where kernels can use it in
// place, and otherwise a staging block, which is filled before the plan's steps or emptied after them.
#pragma once

#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class GpuPorts {
 public:
  GpuPorts(const Plan& plan, GpuExecutor& gpu, Frame& frame);

  [[nodiscard]] DLDevice device() const { return gpu_.device().id(); }
  [[nodiscard]] Queue& queue() { return gpu_.queue(); }

  /// Starts a run on the caller's stream, with no port bound.
  void begin(void* stream);

  /// The plan may use `room` bytes, which can be more than the tensor has, and keep them when they grow.
  void bind_host(const Port& port, std::span<std::byte> memory, size_t room = 0, bool keep = false);
  void bind_device(const Port& port, const Location& location, size_t bytes);
  void bind_empty(const Port& port) { frame_.addresses[port.buffer] = gpu_.nowhere(); }

  void send_inputs();
  void fetch_outputs();

  void release_staging();

  /// If so, the run must wait for the device.
  [[nodiscard]] bool uses_host_memory() const { return uses_host_memory_; }

 private:
  struct Staging {
    DeviceBlock block;
    size_t bytes = 0;           // 0 when this run has nothing to copy
    std::byte* host = nullptr;  // where the tensor is; if this is null, it is at `device`
    Address device;
  };

  Staging& staging_of(const Port& port);

  const Plan& plan_;
  GpuExecutor& gpu_;
  Frame& frame_;
  std::vector<Staging> inputs_;
  std::vector<Staging> outputs_;
  bool uses_host_memory_ = false;
};

}  // namespace ingot::runtime
