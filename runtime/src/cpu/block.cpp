#include "runtime/src/cpu/block.hpp"

#include <ingot/library.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>

#include "runtime/src/failure.hpp"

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

void Block::Release::operator()(std::byte* memory) const {
  if (bytes >= mapping_threshold) {
    munmap(memory, bytes);
  } else {
    operator delete(memory, std::align_val_t{alignment});
  }
}

Block::Memory Block::allocate(size_t bytes) {
  size_t capacity = round_up(std::clamp(bytes, alignment, max_bytes), alignment);
  void* memory = nullptr;
  if (capacity >= mapping_threshold) {
    capacity = round_up(capacity, huge_page_bytes);
    if (bytes <= max_bytes) memory = map_huge_pages(capacity);
  } else {
    memory = operator new(capacity, std::align_val_t{alignment}, std::nothrow);
  }
  if (memory == nullptr) fail(INGOT_OUT_OF_MEMORY, "out of memory: cannot allocate ", bytes, " bytes");
  return {static_cast<std::byte*>(memory), Release{capacity}};
}

void Block::grow(size_t bytes, bool keep) {
  const size_t old_capacity = capacity();
  if (!keep) memory_.reset();
  // Headroom makes a size that creeps up, such as a decoder's cache, move rarely.
  const size_t headroom = keep ? old_capacity : old_capacity / 4;
  Memory grown = allocate(std::max(bytes, old_capacity + headroom));
  if (memory_) std::memcpy(grown.get(), data(), old_capacity);
  memory_ = std::move(grown);
}

}  // namespace ingot::runtime
