// What the steps of a plan read and write.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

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
  std::vector<int64_t> registers;            // by Size
  std::vector<void*> addresses;              // by BufferIndex
  std::vector<DeviceAddress> gpu_addresses;  // the same, for the buffers on a GPU
};

}  // namespace ingot::runtime
