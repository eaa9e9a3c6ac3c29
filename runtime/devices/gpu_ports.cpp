#include "runtime/devices/gpu_ports.hpp"

#include <algorithm>

namespace ingot::runtime {

GpuPorts::GpuPorts(const Plan& plan, GpuExecutor& gpu, Frame& frame)
    : plan_(plan), gpu_(gpu), frame_(frame), inputs_(plan.inputs.size()), outputs_(plan.outputs.size()) {}

void GpuPorts::begin(void* stream) {
  queue().begin(stream);
  for (Staging& input : inputs_) input.bytes = 0;
  for (Staging& output : outputs_) output.bytes = 0;
  uses_host_memory_ = false;
}

GpuPorts::Staging& GpuPorts::staging_of(const Port& port) {
  const BufferPlan& buffer = plan_.buffers[port.buffer];
  return (buffer.kind == BufferKind::input ? inputs_ : outputs_)[buffer.place];
}

void GpuPorts::bind_host(const Port& port, std::span<std::byte> memory, size_t room, bool keep) {
  Staging& staging = staging_of(port);
  frame_.addresses[port.buffer] = staging.block.reserve(queue(), std::max(room, memory.size()), keep);
  staging.bytes = memory.size();
  staging.host = memory.data();
  uses_host_memory_ = true;
}

void GpuPorts::bind_device(const Port& port, const Location& location, size_t bytes) {
  if (location.suits_kernels) {
    frame_.addresses[port.buffer] = location.address;
    return;
  }
  Staging& staging = staging_of(port);
  frame_.addresses[port.buffer] = staging.block.reserve(queue(), bytes);
  staging.bytes = bytes;
  staging.host = nullptr;
  staging.device = location.address;
}

void GpuPorts::release_staging() {
  for (Staging& input : inputs_) input.block.retire(queue());
  for (Staging& output : outputs_) output.block.retire(queue());
}

void GpuPorts::send_inputs() {
  for (const auto& [block, bytes, host, device] : inputs_) {
    if (bytes == 0) continue;
    if (host != nullptr) {
      queue().upload(block.address(), {host, bytes});
    } else {
      queue().copy(block.address(), device, bytes);
    }
  }
}

void GpuPorts::fetch_outputs() {
  for (const auto& [block, bytes, host, device] : outputs_) {
    if (bytes == 0) continue;
    if (host != nullptr) {
      queue().download({host, bytes}, block.address());
    } else {
      queue().copy(device, block.address(), bytes);
    }
  }
}

}  // namespace ingot::runtime
