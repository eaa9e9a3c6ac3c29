// What the steps of a plan read and write.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <ingot/threads_register.hpp>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// A cl_mem and an offset into it. The host and CUDA share one address space: no handle, and the pointer as
/// the offset.
struct Address {
  void* handle = nullptr;
  size_t offset = 0;

  static Address of(const void* pointer) { return {nullptr, std::bit_cast<size_t>(pointer)}; }

  Address operator+(size_t bytes) const { return {handle, offset + bytes}; }
  bool operator==(const Address&) const = default;

  /// Of memory on the host.
  [[nodiscard]] std::byte* pointer() const { return std::bit_cast<std::byte*>(offset); }
  /// The start of an allocation, as a DLTensor's `data`.
  [[nodiscard]] void* data() const { return handle != nullptr ? handle : pointer(); }
};

struct Frame {
  /// With the plan's constants, and the addresses of the weights that are on the host.
  Frame(const Plan& plan, const void* weights)
      : registers(plan.initial_registers), addresses(plan.buffers.size()) {
    place(plan, BufferKind::weight, /*on_gpu=*/false, Address::of(weights));
  }

  /// Lays out one device's weights, or its arena, from `start`.
  void place(const Plan& plan, BufferKind kind, bool on_gpu, Address start) {
    for (size_t index = 0; index < addresses.size(); ++index) {
      const BufferPlan& buffer = plan.buffers[index];
      if (buffer.kind == kind && buffer.on_gpu == on_gpu) addresses[index] = start + buffer.place;
    }
  }

  /// Has the plan's steps cut their tasks for so many threads.
  void set_threads(const Plan& plan, size_t count) {
    const auto name = std::ranges::find(plan.size_names, threads_register);
    if (name != plan.size_names.end())
      registers[name - plan.size_names.begin()] = static_cast<int64_t>(count);
  }

  std::vector<int64_t> registers;  // by Size
  std::vector<Address> addresses;  // by BufferIndex, on the device that the plan gives each
};

}  // namespace ingot::runtime
