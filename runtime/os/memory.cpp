#include "runtime/os/memory.hpp"

#include <ingot/library.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

constexpr size_t alignment = INGOT_BUFFER_ALIGNMENT;
constexpr size_t huge_page_bytes = size_t{2} << 20;
/// From here up, fewer TLB misses are worth the unused rest of a huge page.
constexpr size_t mapping_threshold = huge_page_bytes / 2;
/// More than any address space, and small enough that rounding up cannot wrap.
constexpr size_t max_bytes = size_t{1} << 56;

/// Maps a huge page too many and trims both ends, since only aligned ranges get huge pages.
void* map_huge_pages(size_t bytes) {
  void* mapped =
      mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapped);
  const size_t head = round_up(address, huge_page_bytes) - address;
  std::byte* start = static_cast<std::byte*>(mapped) + head;
  if (head != 0) munmap(mapped, head);
  munmap(start + bytes, huge_page_bytes - head);
  madvise(start, bytes, MADV_HUGEPAGE);
  return start;
}

}  // namespace

Heap::Heap(size_t limit, const IngotAllocator& allocator)
    : limit_(limit != 0 ? limit : SIZE_MAX), allocator_(allocator) {
  if ((allocator.allocate == nullptr) != (allocator.release == nullptr)) {
    fail(INGOT_INVALID_ARGUMENT, "an allocator needs both of its functions, allocate and release");
  }
}

std::span<std::byte> Heap::allocate(size_t needed, size_t wanted) {
  const size_t room = limit_ - in_use_;
  size_t capacity = capacity_for(needed);
  if (capacity > room) {
    fail(INGOT_OUT_OF_MEMORY, "out of memory: the Context holds ", in_use_, " bytes and needs ", capacity,
         " more, but its memory_limit is ", limit_);
  }
  // Headroom takes at most half of what is left, since other blocks may yet have to grow.
  if (const size_t roomy = capacity_for(wanted);
      roomy > capacity && roomy - capacity <= (room - capacity) / 2) {
    capacity = roomy;
  }
  if (allocations_.size() == allocations_.capacity()) allocations_.reserve((2 * allocations_.size()) + 16);
  void* memory = needed <= max_bytes ? obtain(capacity) : nullptr;
  if (memory == nullptr) fail(INGOT_OUT_OF_MEMORY, "out of memory: cannot allocate ", needed, " bytes");
  in_use_ += capacity;
  return allocations_.emplace_back(static_cast<std::byte*>(memory), capacity);
}

void Heap::release(std::span<std::byte> memory) noexcept {
  in_use_ -= memory.size();
  std::erase_if(allocations_, [&](std::span<std::byte> other) { return other.data() == memory.data(); });
  if (allocator_.release != nullptr) {
    allocator_.release(allocator_.user_data, memory.data(), memory.size());
  } else if (maps(memory.size())) {
    munmap(memory.data(), memory.size());
  } else {
    operator delete(memory.data(), std::align_val_t{alignment});
  }
}

void Heap::prefault() const {
  for (const std::span<std::byte> memory : allocations_) {
    // Up to the last byte, since the memory need not start a page.
    for (size_t offset = 0; offset < memory.size() + least_page_bytes; offset += least_page_bytes) {
      volatile std::byte& byte = memory[std::min(offset, memory.size() - 1)];
      byte = std::byte{byte};
    }
  }
}

bool Heap::maps(size_t bytes) const { return allocator_.allocate == nullptr && bytes >= mapping_threshold; }

size_t Heap::capacity_for(size_t bytes) const {
  const size_t capacity = round_up(std::clamp(bytes, alignment, max_bytes), alignment);
  return maps(capacity) ? round_up(capacity, huge_page_bytes) : capacity;
}

void* Heap::obtain(size_t capacity) const {
  if (maps(capacity)) return map_huge_pages(capacity);
  if (allocator_.allocate == nullptr)
    return operator new(capacity, std::align_val_t{alignment}, std::nothrow);
  void* memory = allocator_.allocate(allocator_.user_data, capacity, alignment);
  if (reinterpret_cast<uintptr_t>(memory) % alignment != 0) {
    allocator_.release(allocator_.user_data, memory, capacity);
    fail(INGOT_INVALID_ARGUMENT, "the allocator gave memory that is not aligned to ", alignment, " bytes");
  }
  return memory;
}

void Block::grow(Heap& heap, size_t bytes, bool keep) {
  const size_t old_capacity = capacity();
  if (!keep) release();
  // Headroom makes a size that creeps up, such as a decoder's cache, move rarely.
  const size_t headroom = keep ? old_capacity : old_capacity / 4;
  const std::span<std::byte> grown = heap.allocate(bytes, old_capacity + headroom);
  if (memory_) std::memcpy(grown.data(), data(), old_capacity);
  memory_ = Memory(grown.data(), Release{&heap, grown.size()});
}

Slabs::Piece Slabs::take(size_t bytes) {
  constexpr size_t usual_slab_bytes = size_t{16} << 20;
  bytes = round_up(std::max<size_t>(bytes, 1), alignment);
  std::shared_ptr<Block> slab = newest_.lock();
  if (!slab || bytes > slab->capacity() - used_) {
    slab = std::make_shared<Block>();
    slab->reserve(heap_, bytes * std::clamp<size_t>(usual_slab_bytes / bytes, 1, pieces_));
    newest_ = slab;
    used_ = 0;
  }
  used_ += bytes;
  return {slab, {slab->data() + used_ - bytes, bytes}};
}

}  // namespace ingot::runtime
