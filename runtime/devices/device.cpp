#include "runtime/devices/device.hpp"

#include <ingot/library.h>

#include <algorithm>

#include "runtime/os/failure.hpp"
#include "runtime/os/memory.hpp"

namespace ingot::runtime {

DeviceMemory::DeviceMemory(const Device& device, size_t bytes) : device_(&device) {
  const size_t limit = device.max_allocation_bytes();
  if (bytes > limit) {
    fail(INGOT_OUT_OF_MEMORY, "out of device memory: cannot allocate ", bytes, " bytes, since ",
         device.name(), " allows ", limit, " in one piece");
  }
  const size_t capacity = std::min(round_up(std::max<size_t>(bytes, 1), INGOT_BUFFER_ALIGNMENT), limit);
  address_ = device.allocate(capacity);
  capacity_ = capacity;
}

DeviceMemory& DeviceMemory::operator=(DeviceMemory&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(address_, other.address_);
  std::swap(capacity_, other.capacity_);
  return *this;
}

DeviceMemory::~DeviceMemory() {
  if (capacity_ != 0) device_->release(address_);
}

namespace {

/// Headroom is not worth failing for.
DeviceMemory allocate_between(Queue& queue, size_t needed, size_t wanted) {
  if (wanted <= needed) return queue.allocate(needed);
  try {
    return queue.allocate(wanted);
  } catch (const Failure& failure) {
    if (failure.status() != INGOT_OUT_OF_MEMORY) throw;
  }
  return queue.allocate(needed);
}

}  // namespace

Address DeviceBlock::reserve(Queue& queue, size_t bytes, bool keep) {
  const size_t old_capacity = capacity();
  if (old_capacity != 0 && bytes <= old_capacity) return address();
  if (old_capacity != 0 && !keep) queue.retire(std::move(memory_));
  // Headroom makes a size that creeps up, such as a decoder's cache, move rarely.
  DeviceMemory grown =
      allocate_between(queue, bytes, old_capacity + (keep ? old_capacity : old_capacity / 4));
  if (capacity() != 0) {
    queue.copy(grown.address(), address(), old_capacity);
    queue.retire(std::move(memory_));
  }
  memory_ = std::move(grown);
  return address();
}

}  // namespace ingot::runtime
