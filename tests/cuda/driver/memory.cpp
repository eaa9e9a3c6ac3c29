// Allocations, and what the driver knows of a pointer.
#include "tests/cuda/driver/memory.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace driver {
namespace {

std::map<Address, Allocation*> allocations;

size_t bytes_in_use(int device) {
  size_t total = 0;
  for (const auto& [address, allocation] : allocations) {
    if (!allocation->is_host && allocation->context->device == device) total += allocation->bytes.size();
  }
  return total;
}

// Addresses that the host cannot touch and that are never used again, aligned no better than CUDA promises.
Address reserve_addresses(size_t bytes) {
  constexpr size_t alignment = 256;
  constexpr size_t guard_bytes = 1 << 20;
  void* start =
      mmap(nullptr, bytes + guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, "the double has run out of addresses");
  return reinterpret_cast<Address>(start) + alignment;
}

Address allocate(size_t bytes, bool is_host) {
  forbid_during_capture();
  require(bytes != 0, "zero bytes");
  if (!is_host && bytes > machine().memory_bytes - bytes_in_use(current_context().device))
    refuse(Result::out_of_memory);

  auto& allocation = create<Allocation>();
  allocation.is_host = is_host;
  allocation.bytes.assign(bytes, std::byte{0xFF});  // NaNs, for whoever reads before writing
  allocation.address =
      is_host ? reinterpret_cast<Address>(allocation.bytes.data()) : reserve_addresses(bytes);
  allocations[allocation.address] = &allocation;
  return allocation.address;
}

// The driver "may" wait for the device here. This one does not.
void release(Address address, bool is_host) {
  forbid_during_capture();
  current_context();
  Allocation* allocation = allocation_at(address, 1);
  require(allocation && allocation->address == address && allocation->is_host == is_host,
          "not a live allocation of this kind");
  allocation->is_live = false;
  allocations.erase(address);
  if (!is_host) allocation->bytes = std::vector<std::byte>();
}

// Work on different streams that shares an allocation, other than to read it, must be ordered.
void check_order(Allocation& allocation, emulation::Access access) {
  const Work& work = running_work();
  const auto precedes = [&](const Clock::value_type& use) {
    return work.clock.contains(use.first) && work.clock.at(use.first) >= use.second;
  };
  const bool writes = access == emulation::Access::write;
  require(std::ranges::all_of(writes ? allocation.uses : allocation.writes, precedes),
          "race: work on two streams shares memory, and nothing orders it");
  allocation.uses[work.stream] = work.clock.at(work.stream);
  if (writes) allocation.writes[work.stream] = work.clock.at(work.stream);
}

template <typename T>
void put(void* destination, T value) {
  *static_cast<T*>(destination) = value;
}

// A pointer that CUDA does not know has all zeros.
void get_attribute(const Allocation* found, int attribute, Address address, void* value) {
  switch (attribute) {
    case 1: return put<Context*>(value, found ? found->context : nullptr);      // CONTEXT
    case 2: return put<unsigned>(value, found ? (found->is_host ? 1 : 2) : 0);  // MEMORY_TYPE
    case 3: return put<Address>(value, found ? address : 0);                    // DEVICE_POINTER
    case 7: return put<const void*>(value, found);                              // BUFFER_ID
    case 8: return put<unsigned>(value, 0);                                     // IS_MANAGED
    case 9: return put<int>(value, found ? found->context->device : 0);         // DEVICE_ORDINAL
    case 11: return put<Address>(value, found ? found->address : 0);            // RANGE_START_ADDR
    case 12: return put<size_t>(value, found ? found->bytes.size() : 0);        // RANGE_SIZE
    default: misuse("attribute " + std::to_string(attribute) + " is not emulated");
  }
}

}  // namespace

Allocation* allocation_at(Address address, size_t bytes) {
  const auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return nullptr;
  Allocation* allocation = std::prev(next)->second;
  const size_t offset = address - allocation->address;
  return offset < allocation->bytes.size() && bytes <= allocation->bytes.size() - offset ? allocation
                                                                                         : nullptr;
}

std::byte* locate(uint64_t address, uint64_t bytes, emulation::Access access) {
  Allocation* allocation = allocation_at(address, bytes);
  if (allocation == nullptr) return nullptr;
  require(allocation->is_host || allocation->context == running_work().stream->context,
          "memory of another context");
  check_order(*allocation, access);
  return &allocation->bytes[address - allocation->address];
}

ENTRY Result cuMemAlloc_v2(Address* address, size_t bytes) {
  return serve(__func__, [&] { *address = allocate(bytes, false); });
}

ENTRY Result cuMemFree_v2(Address address) {
  return serve(__func__, [&] { release(address, false); });
}

ENTRY Result cuMemAllocHost_v2(void** pointer, size_t bytes) {
  return serve(__func__, [&] { *pointer = reinterpret_cast<void*>(allocate(bytes, true)); });
}

ENTRY Result cuMemFreeHost(void* pointer) {
  return serve(__func__, [&] { release(reinterpret_cast<Address>(pointer), true); });
}

ENTRY Result cuPointerGetAttributes(unsigned count, const int* attributes, void** values, Address address) {
  return serve(__func__, [&] {
    for (unsigned i = 0; i < count; ++i)
      get_attribute(allocation_at(address, 1), attributes[i], address, values[i]);
  });
}

}  // namespace driver
