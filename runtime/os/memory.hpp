// A Context's host memory. A Heap counts it, and Blocks and Slabs hold it.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace ingot::runtime {

constexpr size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

/// No system has smaller pages.
inline constexpr size_t least_page_bytes = 4096;

/// Takes memory from the system or the host's allocator, up to a limit. It serves one thread at a time, and
/// outlives what it gives out.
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
  /// Has the system back all that is in use with pages that can be written.
  void prefault() const;

 private:
  [[nodiscard]] bool maps(size_t bytes) const;
  [[nodiscard]] size_t capacity_for(size_t bytes) const;
  [[nodiscard]] void* obtain(size_t capacity) const;

  size_t limit_;
  IngotAllocator allocator_;
  size_t in_use_ = 0;
  std::vector<std::span<std::byte>> allocations_;
};

/// Aligned memory that only grows.
class Block {
 public:
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] size_t capacity() const { return memory_ ? memory_.get_deleter().bytes : 0; }

  /// Makes room for `bytes`, and returns the data, which is never null. Growing loses the content unless
  /// `keep` is set.
  std::byte* reserve(Heap& heap, size_t bytes, bool keep = false) {
    if (!memory_ || bytes > capacity()) grow(heap, bytes, keep);
    return data();
  }
  void release() { memory_.reset(); }

 private:
  struct Release {
    Heap* heap;
    size_t bytes;
    void operator()(std::byte* memory) const { heap->release({memory, bytes}); }
  };
  using Memory = std::unique_ptr<std::byte, Release>;

  void grow(Heap& heap, size_t bytes, bool keep);

  Memory memory_{nullptr, Release{nullptr, 0}};
};

/// Memory for many pieces that come and go together, such as a decoder's caches. Each alone is too small for
/// huge pages, and would take a page fault and a miss of the TLB for every few entries.
class Slabs {
 public:
  /// A slab lasts as long as any piece of it.
  struct Piece {
    std::shared_ptr<Block> slab;
    std::span<std::byte> memory;
  };

  /// About `pieces` of one size are taken in a row.
  Slabs(Heap& heap, size_t pieces) : heap_(heap), pieces_(pieces) {}

  Piece take(size_t bytes);

 private:
  Heap& heap_;
  size_t pieces_;
  std::weak_ptr<Block> newest_;
  size_t used_ = 0;
};

}  // namespace ingot::runtime
