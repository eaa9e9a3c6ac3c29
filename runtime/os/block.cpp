#include "runtime/os/block.hpp"

#include <cstring>

namespace ingot::runtime {

void Block::grow(Heap& heap, size_t bytes, bool keep) {
  const size_t old_capacity = capacity();
  if (!keep) release();
  // Headroom makes a size that creeps up, such as a decoder's cache, move rarely.
  const size_t headroom = keep ? old_capacity : old_capacity / 4;
  const std::span<std::byte> grown = heap.allocate(bytes, old_capacity + headroom);
  if (memory_) std::memcpy(grown.data(), data(), old_capacity);
  memory_ = Memory(grown.data(), Release{&heap, grown.size()});
}

}  // namespace ingot::runtime
