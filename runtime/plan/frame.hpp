// What the steps of a plan read and write.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// A cl_mem and an offset into it. CUDA has one address space: no handle, and the pointer as the offset.
struct DeviceAddress {
  void* handle = nullptr;
  size_t offset = 0;

  DeviceAddress operator+(size_t bytes) const { return {handle, offset + bytes}; }
  bool operator==(const DeviceAddress&) const = default;

  /// The start of an allocation, as a DLTensor's `data`.
  [[nodiscard]] void* data() const { return handle != nullptr ? handle : std::bit_cast<void*>(offset); }
};

struct Frame {
  /// With the plan's constants, and the addresses of the weights that are on the host.
  Frame(const Plan& plan, const void* weights)
      : registers(plan.initial_registers), addresses(plan.buffers.size()) {
    // Kernels take every buffer as void*, and never write to a weight.
    auto* start = static_cast<std::byte*>(const_cast<void*>(weights));
    for (size_t index = 0; index < addresses.size(); ++index) {
      const BufferPlan& buffer = plan.buffers[index];
      if (!buffer.on_gpu && buffer.kind == BufferKind::weight) addresses[index] = start + buffer.place;
    }
  }

  std::vector<int64_t> registers;            // by Size
  std::vector<void*> addresses;              // by BufferIndex
  std::vector<DeviceAddress> gpu_addresses;  // the same, for the buffers on a GPU
};

}  // namespace ingot::runtime
