// Where Blocks get their memory: from the system or the host's allocator, up to a limit.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::runtime {

/// For one thread at a time. It outlives what it gives out.
class Heap {
 public:
  /// Zeros mean no limit, and the system's memory.
  explicit Heap(size_t limit = 0, const IngotAllocator& allocator = {});
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  [[nodiscard]] size_t bytes_in_use() const { return in_use_; }

  /// At least `needed` bytes, aligned and never null, and `wanted` if the limit leaves room.
  std::span<std::byte> allocate(size_t needed, size_t wanted);
  void release(std::span<std::byte> memory) noexcept;

 private:
  [[nodiscard]] bool maps(size_t bytes) const;
  [[nodiscard]] size_t capacity_for(size_t bytes) const;
  [[nodiscard]] void* obtain(size_t capacity) const;

  size_t limit_;
  IngotAllocator allocator_;
  size_t in_use_ = 0;
};

constexpr size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

}  // namespace ingot::runtime
